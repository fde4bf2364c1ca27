// Written by tools/fit_polynomials.py; do not edit. Coefficients run from the constant term up.
// An error is that of the approximation alone, relative to the function that it serves.
#ifndef OPC_RUNTIME_MATH_COEFFICIENTS_H
#define OPC_RUNTIME_MATH_COEFFICIENTS_H

namespace opc::math {

template <class T>
struct Fitted;

template <>
struct Fitted<float> {
  static constexpr float kLn2 = 0x1.62e43p-1F;
  static constexpr float kLn2High = 0x1.62ep-1F;
  static constexpr float kLn2Low = 0x1.0bfbe8p-15F;
  static constexpr float kLog2E = 0x1.715476p+0F;
  static constexpr float kSqrtHalf = 0x1.6a09e6p-1F;
  static constexpr float kLog10E = 0x1.bcb7b2p-2F;
  static constexpr float kLog2To10High = 0x1.344p-2F;
  static constexpr float kLog2To10Low = 0x1.3509f8p-18F;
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
  // log(erfc(x)) = x P(x) - x; error 2^-24.6
  static constexpr float kLogErfc[] = {-0x1.06ebaep-3F,  -0x1.45f29p-1F,   -0x1.a523d8p-4F, 0x1.3cc2cep-6F,
                                       -0x1.dc417ep-13F, -0x1.4329dcp-10F, 0x1.871866p-12F, -0x1.4ab578p-15F};
  static constexpr float kSiluLimit = 0x1.cp+6F;
  static constexpr float kNormalLimit = 0x1.d4p+3F;
  static constexpr float kErfcLimit = 0x1.48p+3F;
  static constexpr float kNormalPeak = 0x1.988454p-2F;
  // exp(x^2 / 2) ncdf(-x) = (1 + t P(t - 1/2)) / (x + 2), with t = x / (x + 2); error 2^-25.0
  static constexpr float kNormalTail[] = {-0x1.4f7448p-1F, -0x1.f3b3dcp-7F, 0x1.0b25fep-2F, 0x1.0d496cp-4F,
                                          -0x1.2cf97p-3F,  -0x1.1a0182p-3F, 0x1.14131p-5F,  0x1.3e732ap-3F,
                                          0x1.cd15a4p-5F,  -0x1.27a412p-4F};
  // exp(x^2) erfc(x) = P(x / (x + 1.5) - 1/2) / (x + 1.5); error 2^-25.9
  static constexpr float kErfcTail[] = {0x1.edf488p-1F,  -0x1.0404ecp+0F, 0x1.35bffep-2F, 0x1.87542p-2F,
                                        -0x1.0a7c1ep-3F, -0x1.366b22p-2F, -0x1.85c8cp-5F, 0x1.dec8fep-3F,
                                        0x1.843d9ep-3F,  -0x1.663d3p-4F,  -0x1.28b28ep-3F};
  // erfinv(x) = x P(w), with w = -log(1 - x^2); error 2^-25.0
  static constexpr float kErfinv[] = {0x1.c5bf8ap-1F,   0x1.db2958p-3F,   0x1.7abe4cp-7F,  -0x1.356818p-9F,
                                      -0x1.7fe57ap-14F, 0x1.154ccp-16F,   0x1.20cbfcp-16F, -0x1.86ae02p-18F,
                                      0x1.dfc094p-21F,  -0x1.3c8f8cp-24F, 0x1.6cee6ap-29F};
  // erfinv(x) = x (r + P(r - 3.5)), with r = sqrt(w); error 2^-24.1
  static constexpr float kErfinvTail[] = {-0x1.50ecc4p-3F, 0x1.e2f114p-8F,   0x1.ac0edap-9F,
                                          -0x1.107b7p-9F,  0x1.37fe52p-10F,  -0x1.0886d2p-11F,
                                          0x1.1c7d34p-12F, -0x1.7c13e2p-11F, -0x1.b22f5cp-13F};
};

template <>
struct Fitted<double> {
  static constexpr double kLn2 = 0x1.62e42fefa39efp-1;
  static constexpr double kLn2High = 0x1.62e42fefa4p-1;
  static constexpr double kLn2Low = -0x1.8432a1b0e2634p-43;
  static constexpr double kLog2E = 0x1.71547652b82fep+0;
  static constexpr double kSqrtHalf = 0x1.6a09e667f3bcdp-1;
  static constexpr double kLog10E = 0x1.bcb7b1526e50ep-2;
  static constexpr double kLog2To10High = 0x1.34413509f8p-2;
  static constexpr double kLog2To10Low = -0x1.80433b83b532ap-44;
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
  // exp(x) - 1 = x + x^2 P(x); error 2^-55.6
  static constexpr double kExpm1[] = {0x1.0000000000005p-1,  0x1.555555555554cp-3,  0x1.5555555552222p-5,
                                      0x1.1111111115759p-7,  0x1.6c16c17ee2fdp-10,  0x1.a01a01845f718p-13,
                                      0x1.a019a7736bff2p-16, 0x1.71de6b80e9df4p-19, 0x1.28a1d67bc9192p-22,
                                      0x1.ae9289ed6b065p-26};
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
  // 1 / gamma(1 + x) = 1 + x P(x), with the first coefficients in two parts; error 2^-111.1
  static constexpr double kReciprocalGamma[] = {
      0x1.2788cfc6fb619p-1,   -0x1.4fcf4026afa2ep-1,  -0x1.5815e8fa27048p-5,  0x1.5512320b43fbep-3,
      -0x1.59af103c34092p-5,  -0x1.3b4af28483e21p-7,  0x1.d919c527f60b2p-8,   -0x1.317112ce3a2a8p-10,
      -0x1.c364fe6f1563dp-13, 0x1.0c8a78cd9f9d2p-13,  -0x1.51ce8af47eabep-16, -0x1.4fad41fc34fbbp-20,
      0x1.302509dbc0de3p-20,  -0x1.b9986666c225dp-23, 0x1.a44b7ba22d634p-28,  0x1.57bc3fc384334p-28,
      -0x1.44b4cedca3a5bp-30, 0x1.cae7675c185b8p-34,  0x1.11d065c012464p-37,  -0x1.0423bac8c826dp-38,
      0x1.1f2014f514bbfp-41,  -0x1.72cb88f469cacp-46, -0x1.815f4099ad644p-48, 0x1.61984b29b949dp-50,
      -0x1.106edcc718ab6p-53, 0x1.5e2e79259826p-60,   0x1.a99ce3f3da671p-60,  -0x1.0f0e951376541p-62};
  static constexpr double kReciprocalGammaLow[] = {
      -0x1.6cb90701fbfacp-58, 0x1.8a3db7a90c42ap-56,  0x1.b85ea59bc363bp-60, 0x1.77e9bfd84d0f8p-57,
      -0x1.ef8da0241c652p-59, -0x1.38dbcf40c13bp-61,  -0x1.a91714b0b376p-62, 0x1.0b48922be97e6p-64,
      0x1.6707ecd4f6ebp-69,   -0x1.6193e5ed9d6p-67,   0x1.2730e417d355p-75,  -0x1.017687c6913a8p-75,
      -0x1.c5b41ab4f8aa5p-75, -0x1.d2537a8c3c972p-79, 0x1.9bf8a9d6b1d74p-82, 0x1.b593cf173bep-84,
      -0x1.970e9f641855p-84};
  static constexpr double kStirlingOffset = 0x1.acfe390c97d69p-2;
  static constexpr double kDigammaRootHigh = 0x1.d8b618d5af8fep-2;
  static constexpr double kDigammaRootLow = -0x1.1e563779a1f5bp-56;
  // lgamma(x) = (x - 1/2) (log(x) - 1) + offset + P(1/x^2) / x; error 2^-61.6
  static constexpr double kStirling[] = {0x1.5555555555545p-4,   -0x1.6c16c16b2d34cp-9, 0x1.a019fa34d4be8p-11,
                                         -0x1.380d074e03749p-11, 0x1.b68cd4044f048p-11, -0x1.ac3f6f803cfebp-10};
  // digamma(x) = log(x) - 1/2x - P(1/x^2) / x^2; error 2^-59.9
  static constexpr double kDigammaTail[] = {0x1.5555555555339p-4,  -0x1.1111110be0ef4p-7, 0x1.04102ffed0543p-8,
                                            -0x1.11042ac4538cfp-8, 0x1.eb7d21231e9d4p-8,  -0x1.1af5e79f438b4p-6};
  // digamma(1 + x) = (x - root) P(x - 1/2); error 2^-53.6
  static constexpr double kDigamma[] = {
      0x1.e6f0cbb873617p-1,  -0x1.b1cb63005ee97p-2,  0x1.eca189b8e6da1p-3,  -0x1.2feeeb98a7cd8p-3,
      0x1.8512e5905d18p-4,   -0x1.fb442029cdbf4p-5,  0x1.4de9aa05d3418p-5,  -0x1.b9f8b1367959dp-6,
      0x1.256475e5ac975p-6,  -0x1.86355f6f68797p-7,  0x1.03c00801ba958p-7,  -0x1.5a071c746535bp-8,
      0x1.cd3e42d157015p-9,  -0x1.33661f9073563p-9,  0x1.980fc9c9f0be8p-10, -0x1.1002aaf6255f5p-10,
      0x1.7b3b41b0b38cdp-11, -0x1.f99f529bd0771p-12, 0x1.dc8ae08af0fc4p-13, -0x1.3db05b36d9a48p-13,
      0x1.104c9d0897b58p-12, -0x1.6b107f71aa124p-13};
  static constexpr double kSiluLimit = 0x1.7ap+9;
  static constexpr double kNormalLimit = 0x1.36p+5;
  static constexpr double kErfcLimit = 0x1.b8p+4;
  static constexpr double kNormalPeak = 0x1.9884533d43651p-2;
  // exp(x^2 / 2) ncdf(-x) = (1 + t P(t - 1/2)) / (x + 2), with t = x / (x + 2); error 2^-54.1
  static constexpr double kNormalTail[] = {
      -0x1.4f7446a5ab563p-1, -0x1.f3b480c8810d3p-7, 0x1.0b23b929276fep-2,  0x1.0d42163cf8585p-4,  -0x1.2c089d489ed93p-3,
      -0x1.1961355ea6081p-3, 0x1.9a4586a71e2c5p-6,  0x1.350f64a250bb3p-3,  0x1.f28582762c97cp-4,  -0x1.01b68eabc880ep-5,
      -0x1.64654ed426f88p-3, -0x1.6d957ebe731b1p-3, -0x1.4bf7500fe4e37p-6, 0x1.97ef33f94a4d9p-3,  0x1.405f477ad953p-2,
      0x1.94818bda791e5p-3,  -0x1.0a20ffa8cd71ep-3, -0x1.ece9c43b93d29p-2, -0x1.2ac7f80413debp-1, -0x1.3edab4c98428ep-2,
      0x1.da850dd5fbe6ep-3,  0x1.224e68ca106f3p+0,  0x1.201abc27c3dc4p+1,  0x1.522028bc6e4acp+0,  -0x1.a5751eb655aa8p+1,
      -0x1.73a925477a5e4p+2, -0x1.f83ad10670536p-2, 0x1.3836b11e44fe3p+2,  0x1.6fd31378241cdp+1};
  // exp(x^2) erfc(x) = P(x / (x + 1.5) - 1/2) / (x + 1.5); error 2^-52.8
  static constexpr double kErfcTail[] = {
      0x1.edf487f74041cp-1,  -0x1.0404eaa26c48dp+0, 0x1.35bf360d0861fp-2,  0x1.87518828a9056p-2,  -0x1.0a11cd2ed742fp-3,
      -0x1.3607c39cba3bep-2, -0x1.a8d6e523b7d7fp-5, 0x1.d07c9d4e55a61p-3,  0x1.cf9016d5812bp-3,   -0x1.84359aaed0fdp-6,
      -0x1.0d4ddfdef3156p-2, -0x1.090164f7ac8bdp-2, 0x1.df38a95beb364p-9,  0x1.439a8bb808badp-2,  0x1.a04dab1225135p-2,
      0x1.2cef5e0ae9e1p-3,   -0x1.4d69a73754ebbp-2, -0x1.53ce5b23f23a4p-1, -0x1.264f5615c1ac7p-1, -0x1.c0d59aa3d1085p-5,
      0x1.b4daa49513a6ap-1,  0x1.f796ba6aefd36p+0,  0x1.8fc1f9b68f525p+0,  -0x1.04f9b6b6bb62cp+1, -0x1.2cbb486a026eap+2,
      -0x1.0f1289d3d7a45p+0, 0x1.c169d0b2bc8acp+1,  0x1.25ddd2d0eeceap+1};
  // erfinv(x) = x P(w), with w = -log(1 - x^2); error 2^-54.4
  static constexpr double kErfinv[] = {
      0x1.c5bf891b4ef6bp-1,   0x1.db29fb2fee5e3p-3,  0x1.7a72e72c1ee72p-7,   -0x1.3211025dfc397p-9,
      -0x1.0c86b85d0f7f3p-13, 0x1.87014e797406bp-15, 0x1.0f1e3e507f098p-19,  -0x1.0fcde66057dcbp-20,
      -0x1.4073bf1f70703p-25, 0x1.87e29891c7d58p-26, 0x1.92e35fdf46ef3p-31,  -0x1.14c2ae21fb576p-31,
      -0x1.195048f877ae9p-35, 0x1.7c8a6b8e928d2p-36, -0x1.1b39f6045f847p-38, 0x1.74b733452577p-40,
      -0x1.09b9222751d65p-41, 0x1.ea6cc9f6c9fc4p-44, -0x1.24db5f1dbb0ecp-46, 0x1.cfc5995802dcp-50,
      -0x1.dd55c516c5e1cp-54, 0x1.243251b4d6a69p-58, -0x1.456805d898d1fp-64};
  // erfinv(x) = x (r + P(r - 3.5)), with r = sqrt(w); error 2^-54.7
  static constexpr double kErfinvTail[] = {
      -0x1.50ecdd46cee8p-3,   0x1.e2ec29befe688p-8,   0x1.ad81627d21dc1p-9,   -0x1.0e6cab0e46797p-9,
      0x1.1ea49da206651p-10,  -0x1.6470b5563fdd8p-11, 0x1.c3b24579b50dap-12,  -0x1.d80be53a3fc56p-13,
      0x1.48eef4873e8b6p-14,  -0x1.6fe4880d24a58p-18, -0x1.c125993b7a24ep-17, 0x1.3bbd68df7ac9p-17,
      -0x1.80cd2dead171ap-19, -0x1.4138484b999c8p-23, 0x1.3619cc1741d6bp-21,  -0x1.2146ad4e2c04ep-22,
      0x1.75ad1da4680ep-25,   0x1.3fe8976fcdf96p-26,  -0x1.048a5a2ff7af8p-26, 0x1.4ee3adaa730b7p-28,
      -0x1.97bfaec3869fdp-32, -0x1.0d26baf65b123p-31, 0x1.4f538460f7f27p-32,  -0x1.6c9f29b2bddc4p-34,
      -0x1.a742703acc27p-40,  0x1.6927b6b30fe45p-37,  -0x1.0fabf0f75d066p-38, 0x1.49c430da037c1p-41,
      0x1.c7b7c22ec3e7cp-46,  -0x1.c2f31faf3f2ffp-46, 0x1.174c85ea95146p-48,  -0x1.ec62ecfb56747p-53};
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
// Row k has the coefficients of the kth power; error 2^-23.4
inline constexpr float kTanhDensity = 0x1.cp+1F;
alignas(64) inline constexpr float kTanhPieces[][32] = {
    {0x0p+0F,         0x1.5b2078p-16F, 0x1.954ce2p-10F, 0x1.233f06p-9F, -0x1.e8373ep-6F, -0x1.c58052p-4F,
     -0x1.3114fep-3F, -0x1.2eed9p-4F,  0x1.d4846p-5F,   0x1.b569bep-3F, 0x1.7ad4dep-2F,  0x1.05a8fcp-1F,
     0x1.a46bb2p-1F,  0x1.c06808p-1F,  0x1.d471ccp-1F,  0x1.e2853ep-1F, 0x1.ec40d6p-1F,  0x1.f2e4cp-1F,
     0x1.f75f3ap-1F,  0x1.eee6c2p-1F,  0x1.fc5724p-1F,  0x1.f82eccp-1F, 0x1.f1732p-1F,   0x1.ff0886p-1F,
     0x1.ffe02ep-1F,  0x1.fe7f2ap-1F,  0x1.ffc162p-1F,  0x1.ffd8b6p-1F, 0x1.fe93eap-1F,  0x1.ffbc2p-1F,
     0x1.ffd47ep-1F,  0x1p+0F},
    {0x1p+0F,         0x1.ffbd9ap-1F,  0x1.f713c4p-1F,  0x1.f32ff8p-1F,  0x1.219d3cp+0F,  0x1.724766p+0F,
     0x1.953cacp+0F,  0x1.6c3348p+0F,  0x1.2d8bd8p+0F,  0x1.d6fac6p-1F,  0x1.60b3e2p-1F,  0x1.001e44p-1F,
     0x1.0df1a4p-3F,  0x1.5f3bd2p-4F,  0x1.c45d9p-5F,   0x1.20d2a2p-5F,  0x1.6e1b36p-6F,  0x1.cd1826p-7F,
     0x1.20b6dep-7F,  0x1.6846e2p-6F,  0x1.be20cap-9F,  0x1.2dc282p-7F,  0x1.4e343p-6F,   0x1.9f9156p-11F,
     0x1.13868cp-14F, 0x1.8d1aeap-10F, 0x1.77f4c8p-13F, 0x1.c7a688p-14F, 0x1.a57a5ap-10F, 0x1.e9305ap-13F,
     0x1.2fe6b4p-13F, 0x0p+0F},
    {0x1.486772p-21F,  0x1.4559f8p-8F,   0x1.4e54e2p-4F,   0x1.c7c222p-4F,   -0x1.8fbf3cp-3F,  -0x1.5fee7ep-1F,
     -0x1.c2682p-1F,   -0x1.808f5ep-1F,  -0x1.28c9fap-1F,  -0x1.adf9d6p-2F,  -0x1.2ada2p-2F,   -0x1.93eceep-3F,
     -0x1.0e5896p-5F,  -0x1.48ae48p-6F,  -0x1.8d2baap-7F,  -0x1.dd9738p-8F,  -0x1.1dfc54p-8F,  -0x1.555232p-9F,
     -0x1.96244p-10F,  -0x1.6726aep-8F,  -0x1.1d530ap-11F, -0x1.1315f6p-9F,  -0x1.82d7c4p-8F,  -0x1.d3cec2p-14F,
     -0x1.2b90c6p-18F, -0x1.34f59ap-12F, -0x1.79d844p-16F, -0x1.ba2142p-17F, -0x1.882b9ap-12F, -0x1.4bd48ap-15F,
     -0x1.8f7952p-16F, 0x0p+0F},
    {-0x1.555f58p-2F, -0x1.6e9fe6p-2F, -0x1.125a86p-1F, -0x1.2def7ap-1F, -0x1.270e86p-2F, 0x1.8eb11ep-4F,
     0x1.d9c8aep-3F,  0x1.7bc2f6p-3F,  0x1.0e5dcep-3F,  0x1.6884acp-4F,  0x1.ce75b4p-5F,  0x1.219674p-5F,
     0x1.6ec8acp-9F,  0x1.9fce1ap-10F, 0x1.d69d28p-11F, 0x1.0a1474p-11F, 0x1.2cb8c8p-12F, 0x1.53c652p-13F,
     0x1.7fd5fcp-14F, 0x1.40d17p-11F,  0x1.e9b93cp-16F, 0x1.c0c77ap-13F, 0x1.c2decap-11F, 0x1.60ceb2p-18F,
     0x0p+0F,         0x1.ad5dap-16F,  0x1.fc4f5p-21F,  0x1.1f0d58p-21F, 0x1.6e712ap-15F, 0x1.919382p-19F,
     0x1.d44deap-20F, 0x0p+0F},
    {0x1.72c632p-11F,  0x1.06adf2p-4F,   0x1.1a4ba6p-2F,  0x1.4a5b4p-2F,    0x1.63901cp-3F,   0x1.6c4804p-6F,
     -0x1.8a13d6p-6F,  -0x1.2545b8p-6F,  -0x1.7dd67ep-7F, -0x1.d1b158p-8F,  -0x1.125dcp-8F,   -0x1.3d4b18p-9F,
     0x0p+0F,          0x0p+0F,          0x0p+0F,         0x0p+0F,          0x0p+0F,          0x0p+0F,
     0x0p+0F,          -0x1.b0e422p-16F, 0x0p+0F,         -0x1.142994p-17F, -0x1.085906p-14F, 0x0p+0F,
     0x0p+0F,          -0x1.c16af8p-21F, 0x0p+0F,         0x0p+0F,          -0x1.57b4p-19F,   -0x1.6da79ap-24F,
     -0x1.9cfbdep-25F, 0x0p+0F},
    {0x1.081b42p-3F,  0x1.e7157p-5F,   -0x1.6739ecp-5F, -0x1.e99f62p-5F, -0x1.eec0f8p-6F, -0x1.a0449ep-8F, 0x0p+0F,
     0x0p+0F,         0x0p+0F,         0x0p+0F,         0x0p+0F,         0x0p+0F,         0x0p+0F,         0x0p+0F,
     0x0p+0F,         0x0p+0F,         0x0p+0F,         0x0p+0F,         0x0p+0F,         0x0p+0F,         0x0p+0F,
     0x0p+0F,         0x1.f2a256p-20F, 0x0p+0F,         0x0p+0F,         0x0p+0F,         0x0p+0F,         0x0p+0F,
     0x1.02c906p-24F, 0x0p+0F,         0x0p+0F,         0x0p+0F}};
// Row k has the coefficients of the kth power; error 2^-24.1
inline constexpr float kErfDensity = 0x1p+3F;
alignas(64) inline constexpr float kErfPieces[][32] = {
    {0x0p+0F,        0x1.1f5e1ap-3F, 0x1.1af54ep-2F, 0x1.9dd0d2p-2F, 0x1.0a7ef6p-1F, 0x1.3f196ep-1F, 0x1.6c1c98p-1F,
     0x1.91724ap-1F, 0x1.af767ap-1F, 0x1.c6dad2p-1F, 0x1.d8865ep-1F, 0x1.e5768cp-1F, 0x1.eea556p-1F, 0x1.f4f694p-1F,
     0x1.f92d08p-1F, 0x1.fbe61ep-1F, 0x1.fd9ae2p-1F, 0x1.fea422p-1F, 0x1.ff4048p-1F, 0x1.ff996p-1F,  0x1.ffcaa8p-1F,
     0x1.ffe514p-1F, 0x1.fff2dp-1F,  0x1.fff9bap-1F, 0x1.fffd1ap-1F, 0x1.fffeb4p-1F, 0x1.ffff7p-1F,  0x1.ffffc4p-1F,
     0x1.ffffe8p-1F, 0x1.fffff6p-1F, 0x1.fffffcp-1F, 0x1p+0F},
    {0x1.20dd74p+0F,  0x1.1c62f2p+0F,  0x1.0f5d1p+0F,   0x1.f5f0ccp-1F,  0x1.c1efcap-1F,  0x1.86e96ap-1F,
     0x1.492e44p-1F,  0x1.0cab62p-1F,  0x1.a911eep-2F,  0x1.45e99cp-2F,  0x1.e4653p-3F,   0x1.5ce592p-3F,
     0x1.e72372p-4F,  0x1.499d48p-4F,  0x1.b0553p-5F,   0x1.12ceb2p-5F,  0x1.529bap-6F,   0x1.94624ep-7F,
     0x1.d4143cp-8F,  0x1.06918ap-8F,  0x1.1d8316p-9F,  0x1.2ce898p-10F, 0x1.3360ccp-11F, 0x1.30539p-12F,
     0x1.2408eap-13F, 0x1.0f9e1cp-14F, 0x1.e9b5e8p-16F, 0x1.abe09ep-17F, 0x1.6a5972p-18F, 0x1.296a7p-19F,
     0x1.d9371cp-21F, 0x0p+0F},
    {0x1.6f47fp-16F,   -0x1.1c607cp-3F, -0x1.0f5c3p-2F,   -0x1.786fe2p-2F, -0x1.c1f332p-2F,  -0x1.e8a5fep-2F,
     -0x1.edce32p-2F,  -0x1.d6347p-2F,  -0x1.a90ddep-2F,  -0x1.6ea136p-2F, -0x1.2ec3fp-2F,   -0x1.dfb73p-3F,
     -0x1.6d6b7cp-3F,  -0x1.0bd8e4p-3F, -0x1.7a69bp-4F,   -0x1.0167a8p-4F, -0x1.52f672p-5F,  -0x1.ae13cep-6F,
     -0x1.07e4bep-6F,  -0x1.35eefcp-7F, -0x1.61206p-8F,   -0x1.852898p-9F, -0x1.ab835cp-10F, -0x1.ad58eap-11F,
     -0x1.855982p-12F, -0x1.b25a3p-13F, -0x1.edec3ap-14F, -0x1.9ca33p-14F, -0x1.3d6e1cp-14F, -0x1.21678cp-19F,
     0x1.083dd8p-17F,  0x0p+0F},
    {-0x1.826988p-2F, -0x1.6ed20ap-2F, -0x1.3c328ep-2F, -0x1.e0b93ep-3F, -0x1.2bed88p-3F, -0x1.c8cadap-5F,
     0x1.b4817cp-6F,  0x1.7bdf4ap-4F,  0x1.1af53p-3F,   0x1.4c55ccp-3F,  0x1.56d558p-3F,  0x1.43487p-3F,
     0x1.1c19fp-3F,   0x1.d65d4ap-4F,  0x1.715676p-4F,  0x1.145768p-4F,  0x1.8b40eap-5F,  0x1.0edb1p-5F,
     0x1.644922p-6F,  0x1.c27314p-7F,  0x1.11ffdep-7F,  0x1.4112f8p-8F,  0x1.6a8ae2p-9F,  0x1.8acff8p-10F,
     0x1.9ed274p-11F, 0x1.a4ad1p-12F,  0x1.9cc628p-13F, 0x1.86bb7cp-14F, 0x1.642e8ep-15F, 0x1.3aeca2p-16F,
     0x1.0d3fd6p-17F, 0x0p+0F},
    {0x1.61e6f6p-6F,  0x1.137c02p-4F,  0x1.020b8ep-3F,  0x1.4c90c4p-3F,  0x1.7cb0d6p-3F,  0x1.6cc3b8p-3F,
     0x1.43bad2p-3F,  0x1.e8f9b4p-4F,  0x1.0eef46p-4F,  0x1.82a472p-6F,  -0x1.2a72eep-9F, -0x1.0753cep-5F,
     -0x1.2ce1c4p-5F, -0x1.72fc24p-5F, -0x1.4d6532p-5F, -0x1.cb3228p-5F, -0x1.8601fap-6F, -0x1.4b16aep-6F,
     -0x1.4ad5d8p-7F, -0x1.c128fp-6F,  -0x1.7a484p-6F,  -0x1.0f507ap-6F, 0x1.6b9ae2p-10F, -0x1.7b6736p-8F,
     -0x1.a578b4p-7F, 0x1.4bcc3p-11F,  0x1.6bae0cp-8F,  0x1.c9bf5p-7F,   0x1.d81f8ap-7F,  -0x1.90cdc8p-10F,
     -0x1.777604p-9F, 0x0p+0F}};
// 2/pi, from 64 places before the point, and pi/4 from the point.
inline constexpr unsigned long long kTwoOverPiBits[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
inline constexpr unsigned long long kQuarterPiBits = 0xc90fdaa22168c235;

}  // namespace fitted
}  // namespace opc::math

#endif
