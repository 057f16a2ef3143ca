#include "src/train/run_folder.hpp"

#include <unistd.h>

#include <cerrno>
#include <utility>

#include "kindling/detail/escaping.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/text_file.hpp"
#include "src/slots.hpp"

namespace kindling::train {
namespace {

using detail::fail;
using detail::printable;

bool may_exist(const std::string& path) { return ::access(path.c_str(), F_OK) == 0 || errno != ENOENT; }

}  // namespace

RunFolder::RunFolder(std::string path, Checkpoint parts, Checkpoint weights, std::vector<Trait> traits)
    : path_(std::move(path)), parts_(std::move(parts)), weights_(std::move(weights)), traits_(std::move(traits)) {
  detail::create_folders("fit", path_);
  has_run_ = may_exist(last_path());
}

void RunFolder::resume() const {
  if (!has_run_) {
    if (!may_exist(best_path())) return;
    fail("fit", "a new run would overwrite ", printable(best_path()),
         ", and there is no last.safetensors to resume; move that file, delete it, or name another folder");
  }
  try {
    require_same_traits();
    load(last_path(), without_constants(parts_));
  } catch (const Error& error) {
    fail("fit", "cannot resume the run in ", printable(path_), "; to start anew, delete it or name another folder\n",
         error.what());
  }
}

void RunFolder::require_same_traits() const {
  std::vector<Trait> saved = traits_;
  Checkpoint texts;
  for (Trait& trait : saved) texts.emplace_back(trait.name, trait.value);
  load(last_path(), texts, {.verify_checksum = false});  // The load of the whole run verifies it.
  for (std::size_t i = 0; i < saved.size(); ++i) {
    if (saved[i].value != traits_[i].value)
      fail(saved[i].name, "the saved run has ", printable(saved[i].value), ", and this one ", traits_[i].value);
  }
}

std::int64_t RunFolder::epoch_of_best() const {
  std::int64_t epoch = 0;
  load(best_path(), {{"epochs", epoch}});
  return epoch;
}

void RunFolder::mend_best(std::int64_t epoch) const {
  try {
    if (epoch_of_best() == epoch) return;
  } catch (const Error&) {
    // It is missing or damaged.
  }
  save_best(epoch);
}

void RunFolder::require_best(std::int64_t epoch) const {
  const detail::Slots slots = detail::slots_of(weights_, "fit");
  load_best(epoch);
  detail::restore(slots, slots.to_dict(), true, {"fit", "the last checkpoint", "file", "run"});
}

void RunFolder::load_best(std::int64_t epoch) const {
  try {
    if (const std::int64_t found = epoch_of_best(); found != epoch)
      fail(printable(best_path()), "it is of epoch ", found);
    load(best_path(), weights_);
  } catch (const Error& error) {
    fail("fit", "restore_best needs the weights of epoch ", epoch, "; put their file back, or go on without it\n",
         error.what());
  }
}

void RunFolder::log(std::int64_t epoch, const Readings& readings, const History& history) {
  if (!events_) events_.emplace(path_);
  events_->add(epoch, readings);
  history.save_csv(path_of("history.csv"));
  history.save_svg(path_of("curves.svg"));
}

void RunFolder::save_last() {
  save(last_path(), parts_);
  has_run_ = true;
}

void RunFolder::save_best(std::int64_t epoch) const {
  Checkpoint best = weights_;
  best.emplace_back("epochs", epoch);
  save(best_path(), best);
}

}  // namespace kindling::train
