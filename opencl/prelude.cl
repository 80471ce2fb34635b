// OpenCL C 1.2's spelling of the dialect that the other .cl files are written in. They keep to what
// prelude.glsl can spell too: no pointers, casts, overloads or implicit conversions.
//
// A program is its defines, a prelude, common.cl, the files of one kernel, and a closing brace.
// Every program defines GROUP, the items in a work group, LONG_INDEX and USES_DOUBLE.

#if USES_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// A signature is a list of each INPUT, OUTPUT and VALUE, and then a list of shared arrays. The host
// reads the first list, adds what spliced work needs, and leaves out the buffers that are not used.
// It writes the rest as BUFFERS, each with the name and number that GLSL gives its block. An
// EXCHANGE is an output that other groups of the same launch may read, after a device_fence.
//
// Each argument slows a launch, so the values travel as one. VALUE_FIELDS has those that travel,
// and VALUE_NAMES declares them all: a pinned one becomes a constant, for the compiler to fold.
#define KERNEL(signature, arrays)                                                             \
  STRUCT(Values, VALUE_FIELDS)                                                                \
  kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void run(BUFFERS Values values) { \
    arrays VALUE_NAMES
#define READS(block, binding, name) global const uint* restrict name,
#define READS_IN_PLACE(block, binding, name) global const uint* name,
#define WRITES(block, binding, name) global uint* name,
#define EXCHANGES WRITES
#define SHARED(type, name, count) local type name[count] __attribute__((aligned(16)));
#define NO_ARRAYS

#define STRUCT(name, fields) typedef struct { fields } name;
#define UNROLL _Pragma("unroll")

#define group_id() to_index(get_group_id(0))
#define item_id() to_index(get_local_id(0))
#define sync() barrier(CLK_LOCAL_MEM_FENCE)
#define sync_buffers() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#define to_float(v) ((float)(v))
#define to_int(v) ((int)(v))
#define to_uint(v) ((uint)(v))
#define to_index(v) ((Index)(v))
#define make_float2 (float2)
#define make_float4 (float4)
#define make_int4 (int4)
#define make_uint2 (uint2)
#define make_uint4 (uint4)
#define make_index4 (Index4)

// Buffers are read and written by 1 to 16 bytes, and `i` counts in those units.
#define load_byte(buffer, i) to_uint(((global const uchar*)(buffer))[i])
#define load_short(buffer, i) to_uint(((global const ushort*)(buffer))[i])
#define load_word(buffer, i) ((buffer)[i])
#define load_pair(buffer, i) (((global const uint2*)(buffer))[i])
#define load_quad(buffer, i) (((global const uint4*)(buffer))[i])
#define store_byte(buffer, i, v) (((global uchar*)(buffer))[i] = (uchar)(v))
#define store_short(buffer, i, v) (((global ushort*)(buffer))[i] = (ushort)(v))
#define store_word(buffer, i, v) ((buffer)[i] = (v))
#define store_pair(buffer, i, v) (((global uint2*)(buffer))[i] = (v))
#define store_quad(buffer, i, v) (((global uint4*)(buffer))[i] = (v))
#define raise_word(buffer, i, v) atomic_max((buffer) + (i), v)
#define add_to_word(buffer, i, v) atomic_add((buffer) + (i), v)

// GLSL has no 64-bit numbers, so only a kernel that computes with them may use these.
#define to_double(v) ((double)(v))
#define to_long(v) ((long)(v))
#define to_ulong(v) ((ulong)(v))
#define make_double4 (double4)
#define make_long4 (long4)
#define make_ulong4 (ulong4)
#define load_ulong(buffer, i) (((global const ulong*)(buffer))[i])
#define load_ulong4(buffer, i) (((global const ulong4*)(buffer))[i])
#define store_ulong(buffer, i, v) (((global ulong*)(buffer))[i] = (v))
#define store_ulong4(buffer, i, v) (((global ulong4*)(buffer))[i] = (v))

// Orders memory for all groups. OpenCL 1.2 promises that of mem_fence only within one, so
// vendors.py says where this may be relied on.
#if NVIDIA_GENERATION > 0
#define device_fence() asm volatile("membar.gl;" ::: "memory")
#else
#define device_fence() mem_fence(CLK_GLOBAL_MEM_FENCE)
#endif

// An Index counts elements. In memory it is an int64, as two words.
#if LONG_INDEX
typedef long Index;
typedef long4 Index4;
typedef ulong Unsigned;
#define words_of(i) as_uint2(i)
#define index_of(words) as_long(words)
#else
typedef int Index;
typedef int4 Index4;
typedef uint Unsigned;
#define words_of(i) make_uint2(to_uint(i), 0u)
#define index_of(words) ((words).y == 0u ? to_int((words).x) : -1)
#endif
#define load_indices(buffer, i) (((global const Index4*)(buffer))[i])
#define to_unsigned(i) ((Unsigned)(i))
#define high_product(a, b) mul_hi(to_unsigned(a), to_unsigned(b))
#define high_word mul_hi
#define bit_length(word) (32 - to_int(clz(word)))

#define is_nan(v) ((v) != (v))
#define divided(a, b) ((a) / (b))  // For a divisor of any size.
#define as_written(v) (v)          // Not merged with the arithmetic that takes it.
#define inverse_root rsqrt
#define product_error(a, b, product) fma(a, b, -(product))
#define quick_product_error(a, b, product) ((a) * (b) - (product))  // An fma where that is cheap.

// A product that is rounded before it is added to. NVIDIA's compiler would join the two.
#if NVIDIA_GENERATION > 0 && USES_DOUBLE
double rounded_product(double a, double b) {
  asm("mul.rn.f64 %0, %0, %1;" : "+d"(a) : "d"(b));
  return a;
}
#elif NVIDIA_GENERATION > 0
float rounded_product(float a, float b) {
  asm("mul.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#else
#define rounded_product(a, b) ((a) * (b))
#endif

// These need no cl_khr_fp16. Packing rounds to the nearest even.
float2 unpack_halves(uint word) { return vload_half2(0, (const half*)&word); }

uint pack_halves(float2 v) {
  uint word;
#if NVIDIA_GENERATION >= 8
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(v.y), "f"(v.x));
#else
  vstore_half2_rte(v, 0, (half*)&word);
#endif
  return word;
}

// Each SUBGROUP of items in a row can read one another's registers, if all of them do so at once.
#if NVIDIA_GENERATION >= 7 && GROUP >= 32
#define SUBGROUP 32
#define TAKE_FROM_ITEM(type, v, item)                           \
  {                                                             \
    union { type whole; uint words[sizeof(type) / 4]; } taken;  \
    taken.whole = v;                                            \
    UNROLL for (int w = 0; w < sizeof(type) / 4; ++w) {         \
      asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;"      \
                   : "+r"(taken.words[w]) : "r"(to_int(item))); \
    }                                                           \
    v = taken.whole;                                            \
  }
#endif

// From Ampere on, one instruction does the work of each of these in reals.cl.
#if NVIDIA_GENERATION >= 8 && !USES_DOUBLE
#define HAS_SHORTCUTS

float rough_inverse(float v) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(v));
  return v;
}

float rough_exp2(float v) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(v));
  return v;
}

float max_or_nan(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

float min_or_nan(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif
