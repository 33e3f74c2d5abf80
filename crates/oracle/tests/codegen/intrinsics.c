// Prints what x86 intrinsics make of a few inputs, NaN among them.
#include <immintrin.h>
#include <stdio.h>
#include <string.h>

static void print(const char *text, const void *value, int size) {
  printf("%s ", text);
  while (size--) printf("%02x", ((const unsigned char *)value)[size]);
  printf("\n");
}
#define SHOW(expression) do { __auto_type value = (expression); print(#expression, &value, sizeof value); } while (0)
#define BOTH(name) SHOW(_mm_##name(a, b)); SHOW(_mm256_##name(A, B))
#define FLOATS(name) SHOW(_mm_##name##_ps(x, y)); SHOW(_mm256_##name##_ps(X, Y)); SHOW(_mm_##name##_pd(p, q))
#define COMPARE(name) SHOW(_mm_comi##name##_ss(x, y)); SHOW(_mm_ucomi##name##_sd(p, q)); SHOW(_mm_comi##name##_ss(x, x))

__attribute__((noinline)) static void run(const unsigned *words, const float *floats, const double *doubles) {
  __m256i A = _mm256_loadu_si256((void *)words), B = _mm256_loadu_si256((void *)(words + 8));
  __m128i a = _mm256_castsi256_si128(A), b = _mm256_castsi256_si128(B), small = _mm_and_si128(b, _mm_set1_epi32(7));
  __m256 X = _mm256_loadu_ps(floats), Y = _mm256_loadu_ps(floats + 3);
  __m128 x = _mm_loadu_ps(floats), y = _mm_loadu_ps(floats + 1);
  __m128d p = _mm_loadu_pd(doubles), q = _mm_loadu_pd(doubles + 1);
  unsigned long long wide = (unsigned long long)words[1] << 32 | words[2], sum;
  unsigned narrow = words[3];
  int memory[8] = {0};

  BOTH(shuffle_epi8); BOTH(avg_epu8); BOTH(madd_epi16); BOTH(maddubs_epi16); BOTH(mulhi_epu16); BOTH(mulhrs_epi16);
  BOTH(sad_epu8); BOTH(packs_epi16); BOTH(packus_epi32); BOTH(hadd_epi32); BOTH(hsubs_epi16); BOTH(sign_epi8);
  BOTH(sllv_epi32); BOTH(srav_epi32); BOTH(adds_epi8); BOTH(mul_epu32); BOTH(unpackhi_epi8); BOTH(cmpgt_epi64);
  FLOATS(max); FLOATS(min); SHOW(_mm256_cmp_ps(X, Y, _CMP_NEQ_OQ)); SHOW(_mm_cmplt_ss(x, y));
  COMPARE(eq); COMPARE(neq); COMPARE(lt); COMPARE(le); COMPARE(gt); COMPARE(ge);
  SHOW(_mm_movemask_epi8(a)); SHOW(_mm256_movemask_epi8(A)); SHOW(_mm256_movemask_ps(X)); SHOW(_mm_movemask_pd(p));
  SHOW(_mm_slli_epi32(a, 5)); SHOW(_mm256_srai_epi16(A, narrow & 31)); SHOW(_mm256_srl_epi64(A, _mm_set_epi64x(0, 9)));
  SHOW(_mm_cvtps_epi32(x)); SHOW(_mm256_cvttps_epi32(X)); SHOW(_mm_cvtsd_si64(p)); SHOW(_mm_cvttss_si32(x));
  SHOW(_mm_cvtpd_ps(p)); SHOW(_mm256_cvtpd_epi32(_mm256_loadu_pd(doubles))); SHOW(_mm_cvtsd_ss(x, q));
  SHOW(_mm_round_ps(x, 9)); SHOW(_mm_round_sd(p, q, 10)); SHOW(_mm_insert_ps(x, y, 0x52)); SHOW(_mm256_cvtps_ph(X, 0));
  SHOW(_mm_testz_si128(a, b)); SHOW(_mm256_testc_si256(A, A)); SHOW(_mm_testnzc_si128(a, b)); SHOW(_mm_testz_ps(x, y));
  SHOW(_mm_blendv_epi8(a, b, a)); SHOW(_mm256_blendv_epi8(A, B, B)); SHOW(_mm256_blendv_ps(X, Y, X));
  SHOW(_mm_fmaddsub_pd(_mm_cvtepi32_pd(a), _mm_cvtepi32_pd(b), _mm_cvtepi32_pd(small))); SHOW(_mm_blendv_pd(p, q, p));
  SHOW(_mm256_permutevar8x32_ps(X, B));
  SHOW(_mm256_permutevar8x32_epi32(A, B)); SHOW(_mm_permutevar_ps(x, b)); SHOW(_mm256_alignr_epi8(A, B, 5));
  SHOW(_mm_i32gather_epi32((const int *)words, small, 4)); SHOW(_mm256_i32gather_epi64((const long long *)words, small, 4));
  SHOW(_mm256_maskload_epi32((const int *)words, B)); SHOW((_mm_maskstore_epi32(memory, a, b), memory[1] ^ memory[2]));
  SHOW(_mm_lddqu_si128((const void *)(words + 1))); SHOW(_mm_minpos_epu16(a)); SHOW(_mm_mpsadbw_epu8(a, b, 3));
  SHOW(_mm_cmpistri(a, b, 0x0c)); SHOW(_mm_cmpistrm(a, b, 0x44)); SHOW(_mm_cmpestri(a, 5, b, 11, 4)); SHOW(_mm_cmpestrc(a, 5, b, 11, 4));
  SHOW(_mm_aesenc_si128(a, b)); SHOW(_mm_aeskeygenassist_si128(a, 3)); SHOW(_mm_clmulepi64_si128(a, b, 0x10));
  SHOW(_mm_crc32_u8(narrow, wide)); SHOW(_mm_crc32_u16(narrow, wide)); SHOW(_mm_crc32_u64(narrow, wide));
  SHOW(_pdep_u64(wide, ~wide << 3)); SHOW(_pext_u32(narrow, wide)); SHOW(_bzhi_u64(wide, 37)); SHOW(_bextr_u32(narrow, 3, 9));
  SHOW(_addcarry_u64(narrow & 1, wide, ~wide, &sum) + sum); SHOW(_subborrow_u32(1, narrow, wide, &narrow) + narrow);
  SHOW(_mm_getcsr() & 0xffc0); SHOW(__builtin_ia32_xgetbv(0) & 3);
  _mm_pause(), _mm_sfence(), _mm_clflush(words);
}

int main(void) {
  unsigned words[24];
  for (int i = 0; i < 24; i++) words[i] = (i + 1) * 0x9e3779b9u >> i % 3 * 14;
  float floats[] = {1.5f, -2.5f, __builtin_nanf(""), 3e9f, -0.0f, 7.25f, 0.0f, -1e-3f, 9, 9, 4, -8, 2, 1};
  double doubles[] = {2.5, 2.5, __builtin_nan(""), -7.75, 1e30, 3, 1};
  for (int i = 0; i < 3; i++) run(words + i, floats + i, doubles + i);
}
