// With FEWATOMS_EMULATE_AVX512, this precedes each wide file. The compiler splits the vectors of 64 bytes,
// and SIMDe stands in for the intrinsics.
#pragma once

#include <immintrin.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/dpwssd.h>
#include <simde/x86/avx512/madd.h>
#include <simde/x86/avx512/mov_mask.h>

#define _mm512_dpbusd_epi32 simde_mm512_dpbusd_epi32
#define _mm512_dpwssd_epi32 simde_mm512_dpwssd_epi32
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm512_movepi32_mask simde_mm512_movepi32_mask
#define _mm512_movepi64_mask simde_mm512_movepi64_mask
