// As map.cl, for operands that lie across y. With y seen as (outer, rows, columns), they are dense
// along its rows. A group takes a tile down the rows into local memory, and stores it along the
// columns, so that neighbours both load and store side by side.

#define TILE_ROWS (MOST_ROWS < GROUP * DEPTH ? MOST_ROWS : GROUP * DEPTH)
#define TILE_COLUMNS (GROUP * DEPTH / TILE_ROWS)
#define PITCH (TILE_COLUMNS + 1)  // Spreads a column over the banks of local memory.
#define WORDS (Y_BYTES == 8 ? 2 : 1)
#define IN_TILE(word) tile[(word * TILE_ROWS + row) * PITCH + column]

#define EACH_CELL UNROLL for (int k = 0; k < DEPTH; ++k)
#define FAST(extent) to_int((to_uint(item_id()) + to_uint(k * GROUP)) % to_uint(extent))
#define SLOW(extent) to_int((to_uint(item_id()) + to_uint(k * GROUP)) / to_uint(extent))
#define IS_REAL (row < rows - first_row && column < columns - first_column)
#define POSITION (corner + row * columns + column)

// There are `across` tiles along the columns, and `down` along the rows.
KERNEL(INPUT(x) OUTPUT(y)
       VALUE(Index, rows) VALUE(Index, columns) VALUE(Divisor, across) VALUE(Divisor, down),
       SHARED(uint, tile, WORDS * TILE_ROWS * PITCH)) {
  Index band = divide(group_id(), across);
  Index first_column = modulo(group_id(), across) * TILE_COLUMNS;
  Index first_row = modulo(band, down) * TILE_ROWS;
  Index corner = (divide(band, down) * rows + first_row) * columns + first_column;
  Steady steady;
  FETCH_STEADY(steady, corner)
  Held held[DEPTH];
  EACH_CELL {
    int row = FAST(TILE_ROWS), column = SLOW(TILE_ROWS);
    FETCH_ONE(held[k], IS_REAL ? POSITION : corner)
  }
  EACH_CELL {
    int row = FAST(TILE_ROWS), column = SLOW(TILE_ROWS);
    uint2 bits = ON_LOAD(held[k], 0, steady);
    IN_TILE(0) = bits.x;
    if (WORDS == 2) IN_TILE(WORDS / 2) = bits.y;
  }
  sync_buffers();  // y may be an operand.
  EACH_CELL {
    int row = SLOW(TILE_COLUMNS), column = FAST(TILE_COLUMNS);
    Run run = run_of_pair(make_uint2(IN_TILE(0), IN_TILE(WORDS / 2)));
    if (IS_REAL) store_run(y, Y_BYTES, POSITION, run)
  }
}
