// Writes the tables that tell a kernel which lanes to take from two vectors.
#pragma once

#include <cstring>
#include <vector>

#include "kernels/table.h"
#include "runtime/dtype.h"

namespace lanewise {

class PickTable {
 public:
  // The second vector starts `gap` elements after the first. No lane is taken yet.
  PickTable(const Kernels& kernels, Index gap)
      : lanes_(kernels.lanes),
        size_(size_of(kernels.lane)),
        gap_(gap),
        table_(2 * lanes_ * size_, Byte{0xff}) {}

  // `source` counts elements from the start of the first vector, and lies in one of the two.
  void take(Index lane, Index source) {
    const bool is_second = source >= lanes_;
    source -= is_second * gap_;
    std::memcpy(&table_[(is_second * lanes_ + lane) * size_], &source, size_);  // Its low bytes.
  }

  Picks picks() const { return {table_.data(), gap_}; }

 private:
  Index lanes_, size_, gap_;
  std::vector<Byte> table_;
};

}  // namespace lanewise
