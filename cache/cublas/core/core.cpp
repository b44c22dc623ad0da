// The core's entry points, and the state that they keep for the process. Nothing here is ever
// destroyed, since the program may call cuBLAS from its own destructors.
#include <pthread.h>
#include <strings.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>

#include "cache/cublas/core/gemm_call.hpp"
#include "cache/cublas/core/lt_call.hpp"
#include "cache/cublas/core/server.hpp"
#include "cache/cublas/summary.hpp"
#include "jit/base/error.hpp"
#include "jit/launch/driver.hpp"

namespace tilesmith::cublas {
namespace {

using namespace std::chrono_literals;

/// Loading a kernel may wait for the GPU, which may never come free.
constexpr auto kLongestFarewell = 5s;

/// CUDA does not work in the fork of a process that has used it, and the fork may hold the locks of
/// threads that it lacks. So it leaves every call to cuBLAS.
std::atomic<bool> is_fork = false;

Tally& open_tally() {
  try {
    if (const char* file = std::getenv(kTallyVariable)) return Tally::open(file);
  } catch (const jit::Error&) {
    return Tally::create();  // The run has ended, or its file is out of this process's reach.
  }
  return Tally::create();
}

Mode mode_from_environment(Tally& tally) {
  if (wants_invariance()) tally.invariant = true;
  const Mode usual = wants_invariance() ? Mode::fixed : Mode::eager;
  const char* name = std::getenv("TILESMITH_CUBLAS");
  if (name == nullptr || *name == '\0' || strcasecmp(name, "on") == 0) return usual;
  if (strcasecmp(name, "fixed") == 0) return Mode::fixed;
  if (strcasecmp(name, "check") == 0) return Mode::check;
  tally.warn(std::string("TILESMITH_CUBLAS is '") + name + "'; it must be on, off, fixed or check");
  return usual;
}

void before_exit();

struct Process {
  void open_cache(const char* directory) {
    std::optional<std::filesystem::path> chosen;
    if (directory != nullptr) chosen = directory;
    // Absolute, because the cache is read later and the program may change folders.
    server =
        new Server(std::filesystem::absolute(cache::cache_directory(chosen)), mode, tally, threads);
  }

  /// When the program first uses cuBLAS. False if no call can be served.
  bool start() {
    ++tally.processes;
    pthread_atfork(nullptr, nullptr, [] { is_fork = true; });
    try {
      jit::driver();
      // For an exit from another thread than the main one.
      std::atexit(before_exit);
      if (server == nullptr) open_cache(nullptr);
    } catch (const std::exception& error) {
      tally.warn(error.what());
      return false;
    }
    return true;
  }

  Tally& tally = open_tally();
  const Mode mode = mode_from_environment(tally);
  Threads threads;
  std::atomic<Server*> server = nullptr;
};

Process& process() {
  static Process& only = *new Process;
  return only;
}

/// Null if every call goes to cuBLAS.
Server* server() {
  if (is_fork) return nullptr;
  static const bool started = process().start();
  return started ? process().server.load() : nullptr;
}

/// No exception may reach the program.
template <typename Work>
void guarded(const Work& work) noexcept {
  try {
    work();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tilesmith: %s\n", error.what());
  }
}

template <typename Kind, typename Arguments>
int serve(const Arguments* arguments) {
  bool served = false;
  guarded([&] {
    Server* serving = server();
    if (serving == nullptr) return process().tally.without_row.add(Outcome::failed);
    Kind call(*arguments);
    served = serving->serve(call);
  });
  return served ? 1 : 0;
}

void before_create() {
  guarded([] {
    if (Server* serving = server()) serving->warm_up();
  });
}

/// The program may be about to destroy the context that a job is using.
void before_destroy() {
  if (is_fork) return;
  guarded([] {
    Threads& threads = process().threads;
    threads.lull.waive();
    threads.loading.wait(kLongestFarewell);
    threads.lull.restore();
  });
}

void before_exit() {
  if (is_fork) return;
  guarded([] {
    // The problems that are in hand may yet start compilers, which serve the next run.
    Threads& threads = process().threads;
    threads.lull.waive();
    threads.loading.wait(250ms);
    threads.loading.close();
    threads.loading.wait(kLongestFarewell);
  });
}

void before_workspace(void* handle, void* workspace, std::size_t bytes) {
  if (!is_fork) note_workspace(handle, workspace, bytes);
}

void open_cache(const char* directory) {
  if (!is_fork) guarded([&] { process().open_cache(directory); });
}

const char* summary() {
  thread_local std::string text;
  text.clear();
  guarded([] { text = json_text(summarize(process().tally)); });
  return text.empty() ? nullptr : text.c_str();
}

}  // namespace
}  // namespace tilesmith::cublas

namespace cublas = tilesmith::cublas;

extern "C" [[gnu::visibility("default")]] const Core tilesmith_cublas_core{
    .serve_gemm = cublas::serve<cublas::GemmCall>,
    .serve_lt = cublas::serve<cublas::LtCall>,
    .before_create = cublas::before_create,
    .before_destroy = cublas::before_destroy,
    .before_exit = cublas::before_exit,
    .note_workspace = cublas::before_workspace,
    .open_cache = cublas::open_cache,
    .summary = cublas::summary,
};
