// Counts calls of operator new, on all threads. Link allocations.cpp, which replaces it.
#pragma once

long allocations_so_far();

template <class Work>
long count_allocations(const Work& work) {
  const long before = allocations_so_far();
  work();
  return allocations_so_far() - before;
}
