// The capacity results as Markdown.

#ifndef BENCHMARKS_CAPACITY_TABLE_H_
#define BENCHMARKS_CAPACITY_TABLE_H_

#include <string>
#include <vector>

#include "limiter/sim/cases.h"
#include "limiter/sim/contest.h"

namespace limiter::sim {

// One case on one trace, with one job length.
struct Entry {
  Case c = {};
  std::string trace = {};
  Contest contest = {};
};

// A line for each run of adjacent entries of one kind and job length.
std::string SummaryTable(const std::vector<Entry>& entries);

// A line for each entry and profile, or for each that misses its target.
std::string DetailedTable(const std::vector<Entry>& entries, bool misses_only);

}  // namespace limiter::sim

#endif  // BENCHMARKS_CAPACITY_TABLE_H_
