#include "forms/group.h"

namespace lanewise {
namespace {

class GroupStep : public Step {
 public:
  explicit GroupStep(GroupSchedule schedule) : s_(std::move(schedule)) {}

  void run(Slots slots) const override {
    const auto task = [&](Index begin, Index end) {
      const Scratch scratch(s_.scratch_bytes);
      const Scratch addresses((1 + 2 * std::ssize(s_.programs[0].arrays)) * kSize<Byte*>);
      Byte** own = addresses.as<Byte*>();
      own[0] = scratch.data();
      s_.nest.for_each(begin, end, [&](const Tile& tile) { run_tile(slots, tile, own); });
    };
    // Tiles that are too few for the threads leave the pool to their steps. The bits are the same.
    const bool are_few = s_.nest.tiles() < get_num_threads() && s_.nest.grain() == 1;
    are_few ? task(0, s_.nest.tiles()) : s_.nest.share(task);
  }

 private:
  void run_tile(Slots slots, const Tile& tile, Byte** own) const {
    const int rank = s_.nest.rank();
    Index number = 0;
    for (int i = 0; i < rank; ++i) {
      const std::vector<Index>& changes = s_.loops[i].changes;
      number *= std::ssize(changes) + 1;
      for (const Index change : changes) number += tile.start(i - rank) >= change;
    }
    const TileProgram& program = s_.programs[number];
    // The loop that steps next.
    int next = rank - 1;
    while (next > 0 && tile.start(next - rank) + 1 == s_.nest.loop(next - rank).extent) --next;
    const Index count = std::ssize(program.arrays);
    for (Index k = 0; k < count; ++k) {
      Operand array = program.arrays[k];
      for (int i = 0; i < rank; ++i) array.offset += tile.start(i - rank) * s_.loops[i].strides[k];
      own[1 + k] = array.in(slots);
      array.offset += s_.loops[next].strides[k];
      for (int i = next + 1; i < rank; ++i)
        array.offset -= tile.start(i - rank) * s_.loops[i].strides[k];
      own[1 + count + k] = array.in(slots);
    }
    for (const StepPtr& step : program.steps) step->run(own);
  }

  GroupSchedule s_;
};

}  // namespace

StepPtr make_group(GroupSchedule schedule) {
  return std::make_shared<GroupStep>(std::move(schedule));
}

}  // namespace lanewise
