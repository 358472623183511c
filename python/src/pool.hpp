// Lends objects that serve one thread at a time to any number of Python's threads.
#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "gil.hpp"

namespace bindings {

/// The GIL is its only lock, so nothing waits and nothing can deadlock.
template <class T>
class Pool {
 public:
  using Make = std::function<std::unique_ptr<T>()>;

  class Loan {
   public:
    Loan(Pool& pool, std::unique_ptr<T> item) : pool_{pool}, item_{std::move(item)} {}
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() { pool_.idle_.push_back(std::move(item_)); }

    T& operator*() const { return *item_; }
    T* operator->() const { return item_.get(); }

   private:
    Pool& pool_;
    std::unique_ptr<T> item_;
  };

  /// An object that has state is the only one: a second thread is refused while it is in use.
  Pool(Make make, bool has_state) : make_{std::move(make)}, has_state_{has_state} {
    idle_.push_back(without_gil(make_));
  }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  /// The one that was given back last, or else a new one.
  Loan borrow() {
    if (idle_.empty()) {
      if (has_state_) {
        weft::fail({"this has state, and is already running: give each thread one of its own"});
      }
      return {*this, without_gil(make_)};
    }
    std::unique_ptr<T> item = std::move(idle_.back());
    idle_.pop_back();
    return {*this, std::move(item)};
  }

 private:
  Make make_;
  bool has_state_;
  std::vector<std::unique_ptr<T>> idle_;
};

}  // namespace bindings
