#pragma once

#include <vector>

#include "graph/domains.h"
#include "lower/room.h"

namespace opc::lower {

// A value that a stage writes.
struct Root {
  TermId value;
  size_t stage;
  size_t rank;  // the number of the stage's loops
};

// For each term, whether to keep it in a Temporary instead of computing it where it is read. That is so when it is
// costly and one of its elements would be computed more than once. A derived op prefers that to exceeding its Room.
std::vector<bool> chooseStorage(const Graph& graph, const Domains& domains, const Signature& signature,
                                const std::vector<Root>& roots);

// What that would keep for the graph's results, given any room.
std::vector<bool> findKept(const Graph& graph, const Domains& domains);

// Whether a Temporary can have an element for each value of the term's free Indexes and dimensions.
bool canStore(const Graph& graph, const Domains& domains, TermId id);

bool isLimitedToRoom(const Graph& graph, const Signature& signature);
Room roomOf(const Graph& graph, const Domains& domains, const Signature& signature);

// By term: whether there is no room for it, though computing one element takes a loop.
std::vector<bool> findLoopsWithoutRoom(const Graph& graph, const Domains& domains, const Room& room);

}  // namespace opc::lower
