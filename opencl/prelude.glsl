// GLSL ES 3.10's spelling of the dialect. prelude.cl says what each name means.
//
// GLSL leaves much of float arithmetic to the driver, so the rest is done with bits, unless
// vendors.py says that the GPU FOLLOWS_IEEE.

#if FOLLOWS_IEEE
#extension GL_EXT_gpu_shader5 : require
#endif

// GLSL has no UNROLL for one loop, and arrays that a loop indexes cannot be kept in registers.
// Other compilers ignore this.
#pragma optionNV(unroll all)

precision highp float;
precision highp int;

#define float2 vec2
#define float4 vec4
#define int4 ivec4
#define uint2 uvec2
#define uint4 uvec4
#define Index int
#define Index4 ivec4

// The host puts the count of groups first. Any more groups only fill the last row of a launch.
#define KERNEL(signature, arrays)                                                           \
  layout(local_size_x = GROUP) in;                                                          \
  layout(std140, binding = 0) uniform Values { ivec4 group_count; VALUE_FIELDS } values;    \
  BUFFERS arrays void main() {                                                              \
    if (TURN >= values.group_count.x) return;                                               \
    VALUE_NAMES

// A second view of a buffer would count against the limit of four, so each is an array of words.
// Compilers join the neighbouring words of a pair or a quad.
#define BLOCK(access, block, number, name) \
  layout(std430, binding = number) access buffer block { uint name[]; };
#define READS(block, number, name) BLOCK(restrict readonly, block, number, name)
#define READS_IN_PLACE(block, number, name) BLOCK(readonly, block, number, name)
#define WRITES(block, number, name) \
  layout(std430, binding = number) buffer block { uint name[]; };
#define EXCHANGES(block, number, name) BLOCK(coherent, block, number, name)
#define SHARED(type, name, count) shared type name[count];
#define NO_ARRAYS

#define STRUCT(name, fields) struct name { fields };
#define UNROLL

// Groups start in the order of their turns. Those that run together take STREAMS places, far apart.
#define TURN int(gl_WorkGroupID.x + gl_WorkGroupID.y * gl_NumWorkGroups.x)
#define group_id() place_of(uint(TURN), uint(values.group_count.x) / uint(STREAMS))
int place_of(uint turn, uint each) {
  const uint streams = uint(STREAMS);
  return int(turn < each * streams ? turn % streams * each + turn / streams : turn);
}

#define item_id() int(gl_LocalInvocationID.x)
#define sync() { memoryBarrierShared(); barrier(); }
#define sync_buffers() { groupMemoryBarrier(); barrier(); }
#define device_fence() memoryBarrierBuffer()

#define to_float float
#define to_int int
#define to_uint uint
#define to_index int
#define to_unsigned uint
#define make_float2 vec2
#define make_float4 vec4
#define make_int4 ivec4
#define make_uint2 uvec2
#define make_uint4 uvec4
#define make_index4 ivec4
#define as_float uintBitsToFloat
#define as_uint floatBitsToUint

#define BYTE_SHIFT(i) (8 * ((i) & 3))
#define SHORT_SHIFT(i) (16 * ((i) & 1))
#define load_byte(b, i) (b[(i) >> 2] >> BYTE_SHIFT(i) & 0xffu)
#define load_short(b, i) (b[(i) >> 1] >> SHORT_SHIFT(i) & 0xffffu)
#define load_word(b, i) b[i]
#define load_pair(b, i) uvec2(b[2 * (i)], b[2 * (i) + 1])
#define load_quad(b, i) uvec4(b[4 * (i)], b[4 * (i) + 1], b[4 * (i) + 2], b[4 * (i) + 3])
#define load_indices(b, i) ivec4(load_quad(b, i))

// Other items may be storing the rest of the word.
#define STORE_PART(word, mask, shift, v) \
  (atomicAnd(word, ~(mask << shift)), atomicOr(word, ((v) & mask) << shift))
#define store_byte(b, i, v) STORE_PART(b[(i) >> 2], 0xffu, BYTE_SHIFT(i), v)
#define store_short(b, i, v) STORE_PART(b[(i) >> 1], 0xffffu, SHORT_SHIFT(i), v)
#define store_word(b, i, v) (b[i] = (v))
#define store_pair(b, i, v) (b[2 * (i)] = (v).x, b[2 * (i) + 1] = (v).y)
#define store_quad(b, i, v) \
  (b[4 * (i)] = (v).x, b[4 * (i) + 1] = (v).y, b[4 * (i) + 2] = (v).z, b[4 * (i) + 3] = (v).w)
#define raise_word(b, i, v) atomicMax(b[i], v)
#define add_to_word(b, i, v) atomicAdd(b[i], v)

#define words_of(i) uvec2(uint(i), 0u)
#define index_of(words) ((words).y == 0u ? int((words).x) : -1)
#define bit_length(word) (findMSB(word) + 1)
#define high_product(a, b) high_word(uint(a), uint(b))

#define NOT_A_NUMBER as_float(0x7fc00000u)
#define fabs abs
#define rint roundEven
#define quick_product_error product_error
#define inverse_root inversesqrt
#define unpack_halves unpackHalf2x16

// Zero, but a compiler cannot know it.
uniform uint never_set;

uint high_word(uint a, uint b) {
  uint high, low;
#if IS_MESA
  // Mesa 22 miscompiles a product with a constant one.
  umulExtended(a ^ never_set, b ^ never_set, high, low);
#else
  umulExtended(a, b, high, low);
#endif
  return high;
}

// A compiler may reorder any float arithmetic that it can see through.
float as_written(float v) { return as_float(as_uint(v) ^ never_set); }
#define rounded_product(a, b) as_written((a) * (b))

// GPUs multiply by the inverse, which is zero for the largest divisors.
float divided(float a, float b) {
  float scale = abs(b) > 1e37f ? 0.25f : 1.0f;
  return as_written(a * scale) / as_written(b * scale);
}

#if FOLLOWS_IEEE

#define is_nan isnan
#define pack_halves packHalf2x16

float product_error(float a, float b, float product) {
  return fma(as_written(a), b, -product);  // `precise` would stop all folding of what leads here.
}

#else

bool is_nan(float v) { return (as_uint(v) & 0x7fffffffu) > 0x7f800000u; }

#define EXPONENT_FIELD(v) int(as_uint(v) >> 23 & 0xffu)
#define SIGNIFICAND(v) (as_uint(v) & 0x7fffffu | 0x800000u)

// Where the product is near, the low word of the significands' product holds all of the error.
float product_error(float a, float b, float product) {
  ivec3 fields = ivec3(EXPONENT_FIELD(a), EXPONENT_FIELD(b), EXPONENT_FIELD(product));
  int shift = (fields.z + 150 - fields.x - fields.y) & 31;
  int units = int(SIGNIFICAND(a) * SIGNIFICAND(b) - (SIGNIFICAND(product) << shift));
  float share = as_written(float(units) * as_float(uint(127 - 23 - shift) << 23));
  float rough = a * b - product;
  bool is_near = abs(rough) < abs(product) * 2e-6f && all(greaterThan(fields, ivec3(0)));
  return is_near ? share * as_float(as_uint(product) & 0xff800000u) : rough;
}

// packHalf2x16 may truncate.
uint half_of(float v) {
  uint size = as_uint(v) & 0x7fffffffu;
  uint normal = (size - (112u << 23) + 0xfffu + (size >> 13 & 1u)) >> 13;
  uint subnormal = uint(roundEven(min(as_float(size), 1.0f) * 16777216.0f));
  uint bits = size < 113u << 23 ? subnormal : is_nan(v) ? 0x7e00u : min(normal, 0x7c00u);
  return bits | as_uint(v) >> 16 & 0x8000u;
}
uint pack_halves(vec2 v) { return half_of(v.x) | half_of(v.y) << 16; }

#endif

// Comparing NaN may give anything, and `||` and `?:` may be compiled as branches.
#define HAS_SHORTCUTS
#define rough_exp2 exp2
float rough_inverse(float v) { return 1.0f / v; }
float unless_nan(float v, float a, float b) {
  return mix(v, NOT_A_NUMBER, any(bvec2(is_nan(a), is_nan(b))));
}
float max_or_nan(float a, float b) { return unless_nan(max(a, b), a, b); }
float min_or_nan(float a, float b) { return unless_nan(min(a, b), a, b); }
