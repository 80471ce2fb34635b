// GLSL ES 3.10's spelling of the kernels' dialect, to prove that they keep to it. It stands where
// opencl/prelude.cl does. It is compiled, and never run.

precision highp float;
precision highp int;

#define float2 vec2
#define float4 vec4
#define int4 ivec4
#define uint2 uvec2
#define uint4 uvec4
#define Index int
#define Index4 ivec4

#define KERNEL(signature, arrays)                     \
  layout(local_size_x = GROUP) in;                    \
  STRUCT(Values, VALUE_FIELDS) uniform Values values; \
  BUFFERS arrays void main() { VALUE_NAMES
#define READS(block, number, name) \
  layout(std430, binding = number) readonly buffer block { uint name[]; };
#define READS_IN_PLACE READS
#define WRITES(block, number, name) layout(std430, binding = number) buffer block { uint name[]; };
#define SHARED(type, name, count) shared type name[count];
#define NO_ARRAYS

#define STRUCT(name, fields) struct name { fields };
#define UNROLL

#define group_id() int(gl_WorkGroupID.x + gl_WorkGroupID.y * gl_NumWorkGroups.x)
#define item_id() int(gl_LocalInvocationID.x)
#define sync() memoryBarrierShared(); barrier()
#define sync_buffers() groupMemoryBarrier(); barrier()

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
#define load_quad(b, i) uvec4(load_pair(b, 2 * (i)), load_pair(b, 2 * (i) + 1))
#define load_indices(b, i) ivec4(load_quad(b, i))
#define store_byte(b, i, v)                           \
  (atomicAnd(b[(i) >> 2], ~(0xffu << BYTE_SHIFT(i))), \
   atomicOr(b[(i) >> 2], ((v) & 0xffu) << BYTE_SHIFT(i)))
#define store_short(b, i, v)                             \
  (atomicAnd(b[(i) >> 1], ~(0xffffu << SHORT_SHIFT(i))), \
   atomicOr(b[(i) >> 1], ((v) & 0xffffu) << SHORT_SHIFT(i)))
#define store_word(b, i, v) (b[i] = (v))
#define store_pair(b, i, v) (b[2 * (i)] = (v).x, b[2 * (i) + 1] = (v).y)
#define store_quad(b, i, v) (store_pair(b, 2 * (i), (v).xy), store_pair(b, 2 * (i) + 1, (v).zw))
#define raise_word(b, i, v) atomicMax(b[i], v)
#define add_to_word(b, i, v) atomicAdd(b[i], v)
#define device_fence() memoryBarrierBuffer()

#define words_of(i) uvec2(uint(i), 0u)
#define index_of(words) ((words).y == 0u ? int((words).x) : -1)

uint high_product(int a, int b) {
  uint high, low;
  umulExtended(uint(a), uint(b), high, low);
  return high;
}

#define is_nan(v) ((as_uint(v) & 0x7fffffffu) > 0x7f800000u)
#define fabs abs
#define product_error(a, b, product) ((a) * (b) - (product))
#define rounded_product(a, b) ((a) * (b))
#define rint roundEven
#define inverse_root inversesqrt
#define unpack_halves unpackHalf2x16
#define pack_halves packHalf2x16
