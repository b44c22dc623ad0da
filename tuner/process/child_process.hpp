// A second copy of this program, for work that may crash or hang.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "tuner/process/channel.hpp"

namespace tilesmith::tuner {

/// The child's standard output goes to standard error, it outlives Ctrl-C and SIGTERM, and
/// it ends when this object or this process does, however that happens. Any thread may start a
/// child and hand it to another; one thread uses it at a time.
class ChildProcess {
 public:
  /// Runs this program with `role` ("--compile-worker") as its one argument. Throws jit::Error.
  explicit ChildProcess(std::string_view role);
  ~ChildProcess() { kill(); }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  /// A child that is gone is reported by the next `receive`.
  void send(std::string_view message);

  /// After `timed_out` the child still runs: wait again, or kill it.
  Received receive(std::optional<std::chrono::milliseconds> timeout = std::nullopt);

  /// Returns when the child is gone.
  void kill();

  /// -1 once the child is known to be gone.
  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  Channel channel_{-1};
  pid_t pid_ = -1;
  std::string ending_;
};

/// For the start of main(): the way to the parent, if this process was started in that role.
std::optional<Channel> channel_to_parent(int argc, char** argv, std::string_view role);

}  // namespace tilesmith::tuner
