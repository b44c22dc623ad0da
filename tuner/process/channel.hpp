// Whole messages over one end of a socket pair.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace tilesmith::tuner {

struct Received {
  enum class Kind { message, died, timed_out };

  Kind kind = Kind::message;
  /// The message. For `died` from a ChildProcess, how: "killed by signal 11 (Segmentation fault)".
  std::string text;
};

/// One thread at a time.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}
  ~Channel();
  Channel(Channel&& other) noexcept;
  Channel& operator=(Channel&& other) noexcept;

  /// Blocks while the peer does not read. False if it is gone; never raises SIGPIPE.
  [[nodiscard]] bool send(std::string_view message) const;

  /// Waits for ever without a timeout. After `timed_out` it can be called again: nothing is lost.
  Received receive(std::optional<std::chrono::milliseconds> timeout = std::nullopt);

 private:
  std::optional<std::string> take_message();

  int socket_;
  std::string unread_;
};

}  // namespace tilesmith::tuner
