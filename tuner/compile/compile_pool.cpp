#include "tuner/compile/compile_pool.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace tilesmith::tuner {

int default_compile_workers(int gpus) {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, cores - gpus);
}

CompilePool::CompilePool(TrialStore& store, int workers, const Compiler& compiler)
    : store_(store), ready_(store.binary_keys()) {
  for (int i = 0; i < workers; ++i) {
    threads_.emplace_back([this, compiler](const std::stop_token& stop) { work(stop, compiler); });
  }
}

CompilePool::~CompilePool() {
  // All at once: joining them in turn would wait for each one's next look at its token.
  for (std::jthread& thread : threads_) thread.request_stop();
}

void CompilePool::work(const std::stop_token& stop, const Compiler& compiler) {
  std::unique_lock lock(mutex_);
  while (has_queued_.wait(lock, stop, [&] { return !queued_.empty(); }) && !stop.stop_requested()) {
    Task task = std::move(queued_.front());
    queued_.pop_front();
    lock.unlock();
    try {
      task.build = compiler(task.job, stop);
    } catch (...) {
      task.error = std::current_exception();
    }
    lock.lock();
    finished_.push_back(std::move(task));
    has_finished_.notify_all();
  }
}

BinaryState CompilePool::state(const std::string& key) const {
  if (ready_.contains(key)) return BinaryState::ready;
  if (compiling_.contains(key)) return BinaryState::compiling;
  return failure_logs_.contains(key) ? BinaryState::failed : BinaryState::missing;
}

void CompilePool::request(const std::string& key, jit::CompileJob job, std::string source) {
  compiling_.insert(key);
  const std::scoped_lock lock(mutex_);
  queued_.push_back({key, std::move(source), std::move(job), {}, nullptr});
  has_queued_.notify_one();
}

void CompilePool::wait(std::chrono::milliseconds longest) {
  std::unique_lock lock(mutex_);
  has_finished_.wait_for(lock, longest, [&] { return !finished_.empty(); });
}

std::vector<std::string> CompilePool::collect(std::chrono::milliseconds longest) {
  if (longest.count() > 0) wait(longest);
  std::vector<Task> finished;
  {
    const std::scoped_lock lock(mutex_);
    finished.swap(finished_);
  }
  std::vector<std::string> keys;
  for (Task& task : finished) {
    if (task.error) std::rethrow_exception(task.error);
    compiling_.erase(task.key);
    if (task.build.image.empty()) {
      failure_logs_[task.key] = std::move(task.build.log);
    } else {
      store_.add_binary(task.key, task.source, task.build.image, task.build.log);
      ready_.insert(task.key);
      ++compiled_;
    }
    keys.push_back(std::move(task.key));
  }
  return keys;
}

std::shared_ptr<const std::string> CompilePool::image(const std::string& key) {
  constexpr std::size_t kRecentImages = 512;
  if (const auto found = recent_images_.find(key); found != recent_images_.end()) {
    return found->second;
  }
  if (recent_images_.size() == kRecentImages) recent_images_.clear();
  auto image = std::make_shared<const std::string>(store_.image(key));
  return recent_images_[key] = std::move(image);
}

std::shared_ptr<const std::string> CompilePool::rebuild(const std::string& key, jit::CompileJob job,
                                                        const std::string& source) {
  std::unique_lock lock(mutex_);
  queued_.push_front({key, source, std::move(job), {}, nullptr});
  has_queued_.notify_one();
  const auto find = [&] { return std::ranges::find(finished_, key, &Task::key); };
  has_finished_.wait(lock, [&] { return find() != finished_.end(); });
  const auto found = find();
  const Task task = std::move(*found);
  finished_.erase(found);
  lock.unlock();

  if (task.error) std::rethrow_exception(task.error);
  if (task.build.image.empty()) {
    throw jit::Error("a damaged binary could not be compiled again: " + task.build.log);
  }
  store_.add_binary(key, source, task.build.image, task.build.log);
  ++compiled_;
  return image(key);
}

std::string CompilePool::log(const std::string& key) const {
  const auto failed = failure_logs_.find(key);
  return failed != failure_logs_.end() ? failed->second : store_.log(key);
}

}  // namespace tilesmith::tuner
