#include "tuner/process/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstring>
#include <utility>

namespace tilesmith::tuner {

using Length = std::uint64_t;

Channel::~Channel() {
  if (socket_ >= 0) close(socket_);
}

Channel::Channel(Channel&& other) noexcept
    : socket_(std::exchange(other.socket_, -1)), unread_(std::move(other.unread_)) {}

Channel& Channel::operator=(Channel&& other) noexcept {
  std::swap(socket_, other.socket_);
  std::swap(unread_, other.unread_);
  return *this;
}

bool Channel::send(std::string_view message) const {
  const Length length = message.size();
  std::string frame(sizeof length, '\0');
  std::memcpy(frame.data(), &length, sizeof length);
  frame += message;
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t sent = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(sent));
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

std::optional<std::string> Channel::take_message() {
  Length length = 0;
  if (unread_.size() < sizeof length) return std::nullopt;
  std::memcpy(&length, unread_.data(), sizeof length);
  if (unread_.size() - sizeof length < length) return std::nullopt;
  std::string message = unread_.substr(sizeof length, length);
  unread_.erase(0, sizeof length + length);
  return message;
}

Received Channel::receive(std::optional<std::chrono::milliseconds> timeout) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  for (;;) {
    if (auto message = take_message()) return {Received::Kind::message, std::move(*message)};

    int wait_ms = -1;
    if (timeout) {
      const auto left =
          *timeout - std::chrono::floor<std::chrono::milliseconds>(Clock::now() - start);
      wait_ms = static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT_MAX));
    }
    pollfd readable{socket_, POLLIN, 0};
    const int ready = poll(&readable, 1, wait_ms);
    if (ready == 0) return {Received::Kind::timed_out, {}};

    std::array<char, 65536> buffer;
    const ssize_t count = ready < 0 ? -1 : recv(socket_, buffer.data(), buffer.size(), 0);
    if (count > 0) {
      unread_.append(buffer.data(), static_cast<std::size_t>(count));
    } else if (count == 0 || errno != EINTR) {
      return {Received::Kind::died, {}};
    }
  }
}

}  // namespace tilesmith::tuner
