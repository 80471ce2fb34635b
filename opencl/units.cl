// For kernels that move bits and compute nothing: a Unit of UNIT_BYTES, whatever it holds.

#if UNIT_BYTES == 1
#define Unit uint
#define load_unit load_byte
#define store_unit store_byte
#define unit_of(quad) quad.x
#elif UNIT_BYTES == 2
#define Unit uint
#define load_unit load_short
#define store_unit store_short
#define unit_of(quad) quad.x
#elif UNIT_BYTES == 4
#define Unit uint
#define load_unit load_word
#define store_unit store_word
#define unit_of(quad) quad.x
#elif UNIT_BYTES == 8
#define Unit uint2
#define load_unit load_pair
#define store_unit store_pair
#define unit_of(quad) quad.xy
#else
#define Unit uint4
#define load_unit load_quad
#define store_unit store_quad
#define unit_of(quad) quad
#endif
