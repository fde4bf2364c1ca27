// Written by tools/fit_polynomials.py; do not edit. Coefficients run from the constant term up. An error is that
// of the approximation alone, relative to the function that it serves.
#ifndef OPC_RUNTIME_SIMD_COEFFICIENTS_H
#define OPC_RUNTIME_SIMD_COEFFICIENTS_H

#include <cstdint>

namespace opc::simd {

template <class T>
struct Fitted;

template <>
struct Fitted<float> {
  static constexpr float kLn2 = 0x1.62e43p-1F;
  static constexpr float kLn2High = 0x1.62ep-1F;
  static constexpr float kLn2Low = 0x1.0bfbe8p-15F;
  static constexpr float kLog2E = 0x1.715476p+0F;
  static constexpr float kSqrtHalf = 0x1.6a09e6p-1F;
  static constexpr float kHalfPi = 0x1.921fb6p+0F;
  static constexpr float kTwoOverPi = 0x1.45f306p-1F;
  static constexpr float kHalfPiParts[] = {0x1.921fb6p+0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F};
  // exp(x) = P(x); error 2^-23.4
  static constexpr float kExp[] = {0x1p+0F,        0x1.fffff6p-1F, 0x1.fffdc4p-2F,
                                   0x1.555a76p-3F, 0x1.573af4p-5F, 0x1.0fa5ccp-7F};
  // 2^x = P(x); error 2^-23.4
  static constexpr float kExp2[] = {0x1p+0F,        0x1.62e42ap-1F, 0x1.ebf9c2p-3F,
                                    0x1.c6b6d8p-5F, 0x1.3ce8bp-7F,  0x1.5bdaf8p-10F};
  // exp(x) - 1 = x + x^2 P(x); error 2^-26.1
  static constexpr float kExpm1[] = {0x1.fffffep-2F, 0x1.5554b4p-3F, 0x1.5556f4p-5F, 0x1.12255ep-7F, 0x1.6b9a84p-10F};
  // sin(x) = x + x^3 P(x^2); error 2^-27.3
  static constexpr float kSin[] = {-0x1.55553ep-3F, 0x1.110486p-7F, -0x1.98629p-13F};
  // cos(x) = 1 + x^2 P(x^2); error 2^-32.0
  static constexpr float kCos[] = {-0x1p-1F, 0x1.555546p-5F, -0x1.6c09b6p-10F, 0x1.99377p-16F};
  // tan(x) = x + x^3 P(x^2); error 2^-25.7
  static constexpr float kTan[] = {0x1.5554dep-2F, 0x1.112df6p-3F, 0x1.b582c4p-5F,
                                   0x1.908716p-6F, 0x1.955aeep-9F, 0x1.3417fcp-7F};
  // atan(x) = x + x^3 P(x^2); error 2^-25.8
  static constexpr float kAtan[] = {-0x1.5554dcp-2F, 0x1.9978ecp-3F, -0x1.230a94p-3F, 0x1.b4de96p-4F,
                                    -0x1.35503ep-4F, 0x1.61ec0ap-5F, -0x1.0c12dcp-6F, 0x1.7e98eep-9F};
  // log(1 + x) = x + x^2 P(x); error 2^-25.0
  static constexpr float kLog[] = {-0x1.fffffap-2F, 0x1.5556fp-2F,  -0x1.0004a2p-2F, 0x1.98d3a6p-3F,
                                   -0x1.535d7p-3F,  0x1.317d82p-3F, -0x1.24fcdp-3F,  0x1.65d6e4p-4F};
  static constexpr float kErfLimit = 0x1p+2F;
  // log(erfc(x)) = x P(x) - x; error 2^-27.8
  static constexpr float kLogErfc[] = {-0x1.06eba8p-3F, -0x1.45f3p-1F,    -0x1.a4f8c2p-4F,
                                       0x1.39b78ep-6F,  0x1.63c55p-13F,   -0x1.b74fbcp-10F,
                                       0x1.4e3676p-11F, -0x1.f2a864p-14F, 0x1.3b1caap-17F};
};

template <>
struct Fitted<double> {
  static constexpr double kLn2 = 0x1.62e42fefa39efp-1;
  static constexpr double kLn2High = 0x1.62e42fefa4p-1;
  static constexpr double kLn2Low = -0x1.8432a1b0e2634p-43;
  static constexpr double kLog2E = 0x1.71547652b82fep+0;
  static constexpr double kSqrtHalf = 0x1.6a09e667f3bcdp-1;
  static constexpr double kHalfPi = 0x1.921fb54442d18p+0;
  static constexpr double kTwoOverPi = 0x1.45f306dc9c883p-1;
  static constexpr double kHalfPiParts[] = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69};
  // exp(x) = P(x); error 2^-57.9
  static constexpr double kExp[] = {0x1p+0,
                                    0x1p+0,
                                    0x1.000000000000ap-1,
                                    0x1.5555555555508p-3,
                                    0x1.555555555074fp-5,
                                    0x1.11111111253d6p-7,
                                    0x1.6c16c18452d5fp-10,
                                    0x1.a01a013498c7cp-13,
                                    0x1.a01999b941886p-16,
                                    0x1.71df13094ea71p-19,
                                    0x1.28adb530f7ce6p-22,
                                    0x1.ad978fb155684p-26};
  // 2^x = P(x); error 2^-57.8
  static constexpr double kExp2[] = {0x1p+0,
                                     0x1.62e42fefa39efp-1,
                                     0x1.ebfbdff82c59cp-3,
                                     0x1.c6b08d704a0d5p-5,
                                     0x1.3b2ab6fba11efp-7,
                                     0x1.5d87fe78b3846p-10,
                                     0x1.4309130c02c97p-13,
                                     0x1.ffcbfbf9c916bp-17,
                                     0x1.62bfcdd9dbf93p-20,
                                     0x1.b5260b8270172p-24,
                                     0x1.e611a8821dd18p-28,
                                     0x1.e81227a07b90ep-32};
  // exp(x) - 1 = x + x^2 P(x); error 2^-61.6
  static constexpr double kExpm1[] = {0x1p-1,
                                      0x1.5555555555559p-3,
                                      0x1.5555555555558p-5,
                                      0x1.111111110f713p-7,
                                      0x1.6c16c16c1747dp-10,
                                      0x1.a01a01af9e69ap-13,
                                      0x1.a01a0199e3d2ap-16,
                                      0x1.71ddf9235e678p-19,
                                      0x1.27e5023e55ab4p-22,
                                      0x1.af5d450485195p-26,
                                      0x1.1f2ae4d51ed53p-29};
  // sin(x) = x + x^3 P(x^2); error 2^-57.9
  static constexpr double kSin[] = {-0x1.5555555555548p-3, 0x1.111111110f732p-7,   -0x1.a01a019be97cep-13,
                                    0x1.71de35558f1e1p-19, -0x1.ae5e4be664054p-26, 0x1.5d8b7919cf687p-33};
  // cos(x) = 1 + x^2 P(x^2); error 2^-63.9
  static constexpr double kCos[] = {-0x1p-1,
                                    0x1.555555555554bp-5,
                                    -0x1.6c16c16c15005p-10,
                                    0x1.a01a019c8c80fp-16,
                                    -0x1.27e4f7ef12d5bp-22,
                                    0x1.1ee9d9cc1bb54p-29,
                                    -0x1.8fa557461e5ffp-37};
  // tan(x) = x + x^3 P(x^2); error 2^-56.2
  static constexpr double kTan[] = {0x1.55555555554efp-2,   0x1.1111111118614p-3,  0x1.ba1ba1b444539p-5,
                                    0x1.664f49afc882cp-6,   0x1.226e118a6dff9p-7,  0x1.d6d95121351cdp-9,
                                    0x1.7d59f6414cb66p-10,  0x1.38065abd5c111p-11, 0x1.d1e50b86ce136p-13,
                                    0x1.1f49efaef3529p-13,  -0x1.c5bdd8270951p-16, 0x1.79befe5be93ffp-14,
                                    -0x1.7b3a3885ee3c7p-15, 0x1.5f5eaea4da65cp-16};
  // atan(x) = x + x^3 P(x^2); error 2^-57.6
  static constexpr double kAtan[] = {
      -0x1.5555555555526p-2, 0x1.99999999955b4p-3,  -0x1.249249237f584p-3,  0x1.c71c717fcfb9fp-4,
      -0x1.745d11ae7cb8ap-4, 0x1.3b13669aad5fep-4,  -0x1.110e512c52c4fp-4,  0x1.e1bba6b7881e4p-5,
      -0x1.ae5e743d96ccfp-5, 0x1.82dadd250c54ap-5,  -0x1.59a40ea4bc294p-5,  0x1.2c2e7dcaa030ap-5,
      -0x1.e9fa7945c9087p-6, 0x1.683d4fceaa3c3p-6,  -0x1.c790cb6d32fe7p-7,  0x1.d7ba8dc36a5ddp-8,
      -0x1.7a3b0699b0345p-9, 0x1.b3fcc3459840cp-11, -0x1.3f37f5e74e23ep-13, 0x1.bbf031d83e6dfp-17};
  // 2 atanh(x) = 2x + x^3 P(x^2); error 2^-59.5
  static constexpr double kAtanh[] = {0x1.5555555555592p-1, 0x1.999999997ff19p-2, 0x1.24924941e0cd4p-2,
                                      0x1.c71c52152e885p-3, 0x1.74663cacfe59ep-3, 0x1.39a1f0cdfe817p-3,
                                      0x1.2f035d5350313p-3};
  static constexpr double kTwoThirdsLow = 0x1.5555555555555p-55;
  // 2 atanh(x) = 2x + 2/3 x^3 + x^5 P(x^2); error 2^-73.5
  static constexpr double kAtanhTail[] = {0x1.9999999999996p-2, 0x1.2492492492f51p-2, 0x1.c71c71c5968e3p-3,
                                          0x1.745d182957a83p-3, 0x1.3b1364c8ebaabp-3, 0x1.11206f3c96d5bp-3,
                                          0x1.de3d6e6f78e84p-4, 0x1.eac5cd57de5b9p-4};
  static constexpr double kErfLimit = 0x1.8p+2;
  // erf(x) = x + x P(x^2); error 2^-56.0
  static constexpr double kErf[] = {0x1.06eba8214db68p-3,   -0x1.812746b03799dp-2, 0x1.ce2f21a03f8b7p-4,
                                    -0x1.b82ce311a9696p-6,  0x1.565bcceed5b99p-8,  -0x1.c02daeb601befp-11,
                                    0x1.f9a29693877d7p-14,  -0x1.f4c82c787764p-17, 0x1.b96b38a873478p-20,
                                    -0x1.5b8b8cbfd79d9p-23, 0x1.d3d6a9a14267p-27,  -0x1.a2265bdab5f11p-31};
  // log(erfc(1 + x)) = P(x); error 2^-54.8
  static constexpr double kLogErfc[] = {-0x1.d97fbf27aa2a2p+0, -0x1.51c9b0006c19ap+1,  -0x1.afabc11a31ce7p-1,
                                        -0x1.5477f090caf7bp-5, 0x1.48c9d20181ae5p-7,   -0x1.033f34502b191p-9,
                                        0x1.f1a6b5a04c2dcp-13, 0x1.ba00bf98a567dp-16,  -0x1.c9ea08c3ad6d7p-16,
                                        0x1.48eec00f88cfap-17, -0x1.2ff9dca580dd6p-19, 0x1.453f0a2c15d81p-22,
                                        0x1.68c98eb213469p-28, -0x1.bf15744290d92p-27, 0x1.a019c82213d7ap-29,
                                        -0x1.77a1c233fbebp-32, 0x1.1e07d69fb6b82p-36};
};

namespace fitted {

// 2^(i/32)
alignas(64) inline constexpr float kPowersOfTwo[] = {
    0x1p+0F,        0x1.059b0ep+0F, 0x1.0b5586p+0F, 0x1.11301ep+0F, 0x1.172b84p+0F, 0x1.1d4874p+0F, 0x1.2387a6p+0F,
    0x1.29e9ep+0F,  0x1.306fep+0F,  0x1.371a74p+0F, 0x1.3dea64p+0F, 0x1.44e086p+0F, 0x1.4bfdaep+0F, 0x1.5342b6p+0F,
    0x1.5ab07ep+0F, 0x1.6247ecp+0F, 0x1.6a09e6p+0F, 0x1.71f75ep+0F, 0x1.7a1148p+0F, 0x1.82589ap+0F, 0x1.8ace54p+0F,
    0x1.93737cp+0F, 0x1.9c4918p+0F, 0x1.a5503cp+0F, 0x1.ae89fap+0F, 0x1.b7f77p+0F,  0x1.c199bep+0F, 0x1.cb720ep+0F,
    0x1.d5818ep+0F, 0x1.dfc974p+0F, 0x1.ea4afap+0F, 0x1.f50766p+0F};
// exp(x) = P(x); error 2^-24.2
inline constexpr float kExpBetweenEntries[] = {0x1p+0F, 0x1.0000f6p+0F, 0x1.fffff6p-2F};
// 2^x = P(x); error 2^-24.2
inline constexpr float kExp2BetweenEntries[] = {0x1p+0F, 0x1.62e584p-1F, 0x1.ebfb8p-3F};
// Row k has the coefficients of x^k; error 2^-23.7
inline constexpr float kTanhDensity = 0x1.cp+1F;
alignas(64) inline constexpr float kTanhPieces[][32] = {
    {0x0p+0F,         0x1.5b2078p-16F, 0x1.954ce2p-10F, 0x1.233f06p-9F,  -0x1.e8373ep-6F, -0x1.c58052p-4F,
     -0x1.8f207cp-3F, -0x1.ccf04ap-3F, -0x1.710542p-3F, -0x1.2bcf4cp-4F, 0x1.1de044p-4F,  0x1.cb5b04p-3F,
     0x1.7df772p-2F,  0x1.03192ep-1F,  0x1.3d006cp-1F,  0x1.6c64f4p-1F,  0x1.920d48p-1F,  0x1.af42c8p-1F,
     0x1.c5765ap-1F,  0x1.d60bcep-1F,  0x1.e23f08p-1F,  0x1.eb19cap-1F,  0x1.f1732p-1F,   0x1.f5f3d4p-1F,
     0x1.f91d38p-1F,  0x1.fb5066p-1F,  0x1.fcd4fcp-1F,  0x1.fddf0cp-1F,  0x1.fe93eap-1F,  0x1.ff0e0ep-1F,
     0x1.ff6008p-1F,  0x1p+0F},
    {0x1p+0F,         0x1.ffbd9ap-1F,  0x1.f713c4p-1F,  0x1.f32ff8p-1F, 0x1.219d3cp+0F, 0x1.724766p+0F, 0x1.b7a226p+0F,
     0x1.cd2b1ap+0F,  0x1.b2c15ep+0F,  0x1.7a7ab8p+0F,  0x1.370178p+0F, 0x1.e9f69p-1F,  0x1.75dd5ep-1F, 0x1.164de6p-1F,
     0x1.962b9cp-2F,  0x1.2388aep-2F,  0x1.9ca6fep-3F,  0x1.207dp-3F,   0x1.8f058p-4F,  0x1.1149aap-4F, 0x1.7313eep-5F,
     0x1.f3da26p-6F,  0x1.4e343p-6F,   0x1.bbe766p-7F,  0x1.24faaap-7F, 0x1.8083a8p-8F, 0x1.f5f3eep-9F, 0x1.45ffb8p-9F,
     0x1.a57a5ap-10F, 0x1.0f4622p-10F, 0x1.5bc54ap-11F, 0x0p+0F},
    {0x1.486772p-21F,  0x1.4559f8p-8F,   0x1.4e54e2p-4F,   0x1.c7c222p-4F,   -0x1.8fbf3cp-3F,  -0x1.5fee7ep-1F,
     -0x1.096ccep+0F,  -0x1.21718ep+0F,  -0x1.09236ap+0F,  -0x1.b5b39ap-1F,  -0x1.5223dp-1F,   -0x1.f3d83ep-2F,
     -0x1.662b48p-2F,  -0x1.f5c15cp-3F,  -0x1.595d4cp-3F,  -0x1.d4d5fcp-4F,  -0x1.3a8f1cp-4F,  -0x1.a1f342p-5F,
     -0x1.1348b2p-5F,  -0x1.67e154p-6F,  -0x1.d345p-7F,    -0x1.2d7b46p-7F,  -0x1.82d7c4p-8F,  -0x1.edd028p-9F,
     -0x1.39aefap-9F,  -0x1.8cc4c8p-10F, -0x1.f3d046p-11F, -0x1.399d74p-11F, -0x1.882b9ap-12F, -0x1.e8c716p-13F,
     -0x1.2fa554p-13F, 0x0p+0F},
    {-0x1.555f58p-2F, -0x1.6e9fe6p-2F, -0x1.125a86p-1F, -0x1.2def7ap-1F, -0x1.270e86p-2F, 0x1.8eb11ep-4F,
     0x1.4ae064p-2F,  0x1.807988p-2F,  0x1.53b5d4p-2F,  0x1.078194p-2F,  0x1.7c0224p-3F,  0x1.061342p-3F,
     0x1.5f2fe2p-4F,  0x1.cd5c14p-5F,  0x1.2abaa2p-5F,  0x1.7ea5fep-6F,  0x1.e5e584p-7F,  0x1.324a4ap-7F,
     0x1.7fc96cp-8F,  0x1.de53eep-9F,  0x1.28ab5ap-9F,  0x1.6e7022p-10F, 0x1.c2decap-11F, 0x1.1466f2p-11F,
     0x1.51cbcap-12F, 0x1.9b9844p-13F, 0x1.f4215ep-14F, 0x1.2f131ep-14F, 0x1.6e712ap-15F, 0x1.ba1148p-16F,
     0x1.0a177cp-16F, 0x0p+0F},
    {0x1.72c632p-11F,  0x1.06adf2p-4F,   0x1.1a4ba6p-2F,   0x1.4a5b4p-2F,    0x1.63901cp-3F,   0x1.6c4804p-6F,
     -0x1.a07524p-5F,  -0x1.0c0de4p-4F,  -0x1.c599c2p-5F,  -0x1.480b86p-5F,  -0x1.b6e5d8p-6F,  -0x1.192824p-6F,
     -0x1.5f0f82p-7F,  -0x1.af51c8p-8F,  -0x1.062588p-8F,  -0x1.3c48acp-9F,  -0x1.7b817cp-10F, -0x1.c56c4p-11F,
     -0x1.0dee3ap-11F, -0x1.4073cap-12F, -0x1.7b7894p-13F, -0x1.c05be8p-14F, -0x1.085906p-14F, -0x1.372646p-15F,
     -0x1.6da1cap-16F, -0x1.ad005ep-17F, -0x1.f6a5a6p-18F, -0x1.26158cp-18F, -0x1.57b4p-19F,   -0x1.913d5ap-20F,
     -0x1.d3e98ap-21F, 0x0p+0F},
    {0x1.081b42p-3F,  0x1.e7157p-5F,   -0x1.6739ecp-5F, -0x1.e99f62p-5F, -0x1.eec0f8p-6F, -0x1.a0449ep-8F,
     0x1.9973c2p-9F,  0x1.379b22p-8F,  0x1.f57548p-9F,  0x1.4fd51ep-9F,  0x1.9ec97cp-10F, 0x1.ebd1fep-11F,
     0x1.1d50cp-11F,  0x1.472006p-12F, 0x1.7498bp-13F,  0x1.a6d38p-14F,  0x1.ded5a6p-15F, 0x1.0ed0ap-15F,
     0x1.3220fcp-16F, 0x1.59eb56p-17F, 0x1.86ccc4p-18F, 0x1.b9738p-19F,  0x1.f2a256p-20F, 0x1.1999fcp-20F,
     0x1.3e0f4ap-21F, 0x1.673bd8p-22F, 0x1.95bc36p-23F, 0x1.ca411cp-24F, 0x1.02c906p-24F, 0x1.24482ap-25F,
     0x1.4a1d34p-26F, 0x0p+0F}};
// Row k has the coefficients of x^k; error 2^-24.2
inline constexpr float kErfDensity = 0x1p+3F;
alignas(64) inline constexpr float kErfPieces[][32] = {
    {0x0p+0F,         0x1.0971a8p-19F, 0x1.459e4p-14F,  0x1.d19ba2p-12F, 0x1.01fae8p-10F, 0x1.634cdep-13F,
     -0x1.7d837cp-8F, -0x1.74c7aep-6F, -0x1.cce9fcp-5F, -0x1.bd1cbp-4F,  -0x1.68a952p-3F, -0x1.fb0812p-3F,
     -0x1.3a2deap-2F, -0x1.58702cp-2F, -0x1.4a33eap-2F, -0x1.09281ep-2F, -0x1.3094cap-3F, -0x1.5f417p-9F,
     0x1.4ec65p-3F,   0x1.54fff6p-2F,  0x1.f76a22p-2F,  0x1.423ecap-1F,  0x1.7b9bd2p-1F,  0x1.a78986p-1F,
     0x1.c759eap-1F,  0x1.dd359cp-1F,  0x1.eb7eep-1F,   0x1.f46544p-1F,  0x1.f9b0b2p-1F,  0x1.fcb3bp-1F,
     0x1.fe578ep-1F,  0x1p+0F},
    {0x1.20dd74p+0F, 0x1.20d742p+0F, 0x1.2071dap+0F, 0x1.1f3f66p+0F, 0x1.1df364p+0F, 0x1.1f5a74p+0F, 0x1.282842p+0F,
     0x1.3d5daap+0F, 0x1.61ddbap+0F, 0x1.9454b8p+0F, 0x1.ce8458p+0F, 0x1.0331cep+1F, 0x1.1860aap+1F, 0x1.22271ep+1F,
     0x1.1e0522p+1F, 0x1.0c242cp+1F, 0x1.de1b28p+0F, 0x1.959f88p+0F, 0x1.47d48ap+0F, 0x1.f96a6p-1F,  0x1.740834p-1F,
     0x1.05cd12p-1F, 0x1.60a05p-2F,  0x1.c6fe04p-3F, 0x1.1970e4p-3F, 0x1.4e1d04p-4F, 0x1.7ce3eep-5F, 0x1.a14246p-6F,
     0x1.b77baep-7F, 0x1.bd4e2ap-8F, 0x1.b2469ep-9F, 0x0p+0F},
    {0x1.6f47fp-16F,   0x1.c909b6p-10F, 0x1.c66c6ap-7F,  0x1.2a7964p-5F,  0x1.bd01ep-5F,   0x1.4beb42p-5F,
     -0x1.137512p-5F,  -0x1.7c8f26p-3F, -0x1.a76f8ep-2F, -0x1.62307ap-1F, -0x1.f55cb8p-1F, -0x1.3ab174p+0F,
     -0x1.67176p+0F,   -0x1.7a0b24p+0F, -0x1.72d88cp+0F, -0x1.555a9ap+0F, -0x1.285d3p+0F,  -0x1.e75058p-1F,
     -0x1.7c953cp-1F,  -0x1.1b0d22p-1F, -0x1.91c496p-2F, -0x1.108e9cp-2F, -0x1.61fd9p-3F,  -0x1.b8a13p-4F,
     -0x1.0718cep-4F,  -0x1.2db584p-5F, -0x1.4c7fc4p-6F, -0x1.60661ap-7F, -0x1.67614cp-8F, -0x1.60daeep-9F,
     -0x1.4db5e4p-10F, 0x0p+0F},
    {-0x1.826988p-2F, -0x1.91078p-2F,  -0x1.bd4e68p-2F, -0x1.ef4b22p-2F, -0x1.0611ecp-1F, -0x1.fc5372p-2F,
     -0x1.b37754p-2F, -0x1.341166p-2F, -0x1.1cdd9cp-3F, 0x1.23b06cp-5F,  0x1.940096p-3F,  0x1.4c70bcp-2F,
     0x1.9f2ff6p-2F,  0x1.bfdb76p-2F,  0x1.b4b77p-2F,   0x1.8976ap-2F,   0x1.4b98eep-2F,  0x1.0772aap-2F,
     0x1.8cb5f8p-3F,  0x1.1c2346p-3F,  0x1.84478ep-4F,  0x1.fb441ep-5F,  0x1.3d567ap-5F,  0x1.7cc64ep-6F,
     0x1.b6aa4p-7F,   0x1.e5afa2p-8F,  0x1.029c62p-8F,  0x1.091578p-9F,  0x1.05ad2ep-10F, 0x1.f1cf32p-12F,
     0x1.c879aap-13F, 0x0p+0F},
    {0x1.61e6f6p-6F,   0x1.11b0b2p-4F,   0x1.023b2cp-3F,   0x1.5402b2p-3F,   0x1.763292p-3F,   0x1.68f1ccp-3F,
     0x1.346bbp-3F,    0x1.cc709p-4F,    0x1.1bc6a2p-4F,   0x1.ccbcd4p-6F,   -0x1.88b844p-8F,  -0x1.f1106ap-6F,
     -0x1.6c3d7p-5F,   -0x1.967cd8p-5F,  -0x1.898e98p-5F,  -0x1.59f828p-5F,  -0x1.1a26c4p-5F,  -0x1.b01a78p-6F,
     -0x1.38fd0ap-6F,  -0x1.af0bdcp-7F,  -0x1.1b29ecp-7F,  -0x1.63d5ecp-8F,  -0x1.ac8784p-9F,  -0x1.ef54ccp-10F,
     -0x1.13189ep-10F, -0x1.25f132p-11F, -0x1.2e5f3ap-12F, -0x1.2baa8cp-13F, -0x1.1e4436p-14F, -0x1.07bcd2p-15F,
     -0x1.d4e086p-17F, 0x0p+0F}};
// 2/pi, from 64 places before the point, and pi/4 from the point.
inline constexpr uint64_t kTwoOverPiBits[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
inline constexpr uint64_t kQuarterPiBits = 0xc90fdaa22168c235;

}  // namespace fitted
}  // namespace opc::simd

#endif
