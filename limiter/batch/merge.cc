#include "limiter/batch/merge.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "limiter/range.h"

namespace limiter {
namespace {

using Requests = std::vector<Merged::Request>;

struct Item {
  int64_t tokens;
  size_t index;
};

void Add(const Item& item, Merged::Request& request) {
  request.items.push_back(item.index);
  request.tokens += item.tokens;
}

// No grouping can do with fewer requests.
size_t LowerBound(std::span<const Item> items, const MergeCaps& caps) {
  absl::int128 tokens = 0;
  for (const Item& item : items) tokens += item.tokens;
  return std::max(
      static_cast<size_t>((tokens + caps.tokens - 1) / caps.tokens),
      static_cast<size_t>((std::ssize(items) + caps.items - 1) / caps.items));
}

Requests InOrder(std::span<const Item> items, const MergeCaps& caps) {
  Requests requests;
  for (const Item& item : items) {
    if (requests.empty() || std::ssize(requests.back().items) == caps.items ||
        requests.back().tokens + item.tokens > caps.tokens) {
      requests.emplace_back();
    }
    Add(item, requests.back());
  }
  return requests;
}

enum class Choose : uint8_t { kEmptiest, kFullest };

// Starts with `count` empty requests. Each item goes in the one chosen among
// those with room for it, or else in a new one.
Requests Fit(std::span<const Item> items, const MergeCaps& caps, size_t count,
             Choose choose) {
  Requests requests(count);
  absl::btree_set<std::pair<int64_t, size_t>> open;  // Tokens left, and index.
  for (size_t i = 0; i < count; ++i) open.emplace(caps.tokens, i);
  for (const Item& item : items) {
    size_t chosen = requests.size();
    if (open.empty() || open.rbegin()->first < item.tokens) {
      requests.emplace_back();
    } else {
      const auto found = choose == Choose::kEmptiest
                             ? std::prev(open.end())
                             : open.lower_bound({item.tokens, 0});
      chosen = found->second;
      open.erase(found);
    }
    Merged::Request& request = requests[chosen];
    Add(item, request);
    if (std::ssize(request.items) < caps.items) {
      open.emplace(caps.tokens - request.tokens, chosen);
    }
  }
  return requests;
}

Requests Group(std::vector<Item> items, const MergeCaps& caps) {
  const size_t fewest = LowerBound(items, caps);
  Requests best = InOrder(items, caps);
  if (best.size() == fewest) return best;

  // Levelling suits small items, where both caps count; best fit, large ones.
  std::ranges::sort(items, {}, [](const Item& item) {
    return std::pair(-item.tokens, item.index);
  });
  for (const Choose choose : {Choose::kEmptiest, Choose::kFullest}) {
    Requests requests = Fit(items, caps, fewest, choose);
    if (requests.size() < best.size()) best = std::move(requests);
    if (best.size() == fewest) break;
  }
  for (Merged::Request& request : best) std::ranges::sort(request.items);
  return best;
}

}  // namespace

absl::StatusOr<Merged> Merge(std::span<const int64_t> tokens,
                             const MergeCaps& caps) {
  using internal::InRange;
  absl::Status status = InRange("the cap on items", caps.items, 1, kMaxTokens);
  status.Update(InRange("the cap on tokens", caps.tokens, 1, kMaxTokens));
  status.Update(InRange("the cap on tokens_per_item", caps.tokens_per_item, 1,
                        kMaxTokens));
  if (!status.ok()) return status;

  Merged merged;
  std::vector<Item> items;
  items.reserve(tokens.size());
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i] < 0) {
      return absl::InvalidArgumentError(absl::StrCat(
          "item ", i, " has ", tokens[i], " tokens; it must have 0 or more"));
    }
    if (tokens[i] > std::min(caps.tokens, caps.tokens_per_item)) {
      merged.too_large.push_back(i);
    } else {
      items.push_back({tokens[i], i});
    }
  }
  merged.requests = Group(std::move(items), caps);
  return merged;
}

}  // namespace limiter
