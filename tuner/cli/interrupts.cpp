#include "tuner/cli/interrupts.hpp"

#include <atomic>
#include <csignal>

namespace tilesmith::cli {
namespace {

std::atomic<bool> signalled = false;

void handle_with(void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

}  // namespace

void catch_interrupts() {
  handle_with([](int) { signalled = true; });
}

void release_interrupts() { handle_with(SIG_DFL); }

bool interrupted() { return signalled; }

}  // namespace tilesmith::cli
