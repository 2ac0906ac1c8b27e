#include <gmock/gmock.h>

#include "llvm/AsmParser/Parser.h"
#include "llvm/Support/SourceMgr.h"
#include "server/worker/incremental/ir_codec/decoder.h"
#include "server/worker/incremental/ir_codec/encoder.h"

namespace kiln::ir_codec {
namespace {

using testing::ElementsAre;

constexpr char kModule[] = R"(
  target triple = "riscv64-unknown-linux-gnu"
  $shared = comdat any
  @table = internal constant [2 x { ptr, i64 }] [
      { ptr, i64 } { ptr @sum, i64 -1 },
      { ptr, i64 } { ptr getelementptr inbounds (i8, ptr @text, i64 1), i64 0 }], align 16
  @text = private unnamed_addr constant [3 x i8] c"hi\00", section ".names"
  @count = thread_local(initialexec) global i128 170141183460469231731687303715884105727
  @total = weak alias i32 (ptr, i32), ptr @sum

  define hidden range(i32 0, 100) i32 @sum(ptr noalias readonly %p, i32 %n) nounwind {
  entry:
    br label %loop
  loop:
    %i = phi i32 [ 0, %entry ], [ %next, %loop ]
    %at = getelementptr inbounds nuw i32, ptr %p, i32 %i
    %x = load atomic i32, ptr %at syncscope("singlethread") acquire, align 4, !range !0
    %next = add nuw nsw i32 %i, %x
    %done = icmp samesign uge i32 %next, %n
    br i1 %done, label %end, label %loop, !llvm.loop !1
  end:
    ret i32 %next
  }

  define linkonce_odr <2 x float> @shared(<2 x float> %v, ptr %f) comdat personality ptr @sum {
    %swapped = shufflevector <2 x float> %v, <2 x float> poison, <2 x i32> <i32 1, i32 0>
    %product = fmul nnan arcp <2 x float> %swapped, splat (float 2.5)
    call void asm sideeffect "fence", "~{memory}"()
    %n = tail call i32 @sum(ptr nonnull @table, i32 3)
    invoke fastcc void %f(i32 %n) to label %good unwind label %bad
  good:
    switch i32 %n, label %good [ i32 7, label %end ]
  bad:
    %caught = landingpad { ptr, i32 } cleanup
    resume { ptr, i32 } %caught
  end:
    ret <2 x float> %product
  }

  !0 = !{i32 0, i32 9}
  !1 = distinct !{!1, !2}
  !2 = !{!"llvm.loop.mustprogress"}
)";

// A module, and an encoder for it.
struct Source {
  explicit Source(const std::string& text) : module(Parse(text)) {}

  std::unique_ptr<llvm::Module> Parse(const std::string& text) {
    llvm::SMDiagnostic error;
    auto parsed = llvm::parseAssemblyString(text, error, context);
    EXPECT_NE(parsed, nullptr) << error.getMessage().str();
    return parsed;
  }
  Definition Encode(llvm::StringRef name) {
    return encoder.EncodeDefinition(*module->getNamedValue(name));
  }

  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> module;
  const Common common = FindCommon(*module);
  Encoder encoder{*module, common, [](const llvm::GlobalValue&) { return true; }};
};

TEST(IrCodecTest, APartDependsOnItsOwnGlobalAlone) {
  const std::string part = Source(kModule).Encode("sum").bytes;
  Source larger(std::string(kModule) +
                "define double @more() cold !note !9 { ret double 1.0 } !9 = !{}");
  larger.Encode("more");
  EXPECT_EQ(larger.Encode("sum").bytes, part);
  std::string edited = kModule;
  edited.replace(edited.find("nuw nsw"), 7, "nuw");
  EXPECT_NE(Source(edited).Encode("sum").bytes, part);
}

TEST(IrCodecTest, ADefinitionSaysWhatItUsesAndHow) {
  Source source(kModule);
  const Definition shared = source.Encode("shared");
  std::vector<std::pair<std::string, Usage>> uses;
  uses.reserve(shared.references.size());
  for (const auto& [global, usage] : shared.references) uses.emplace_back(global->getName(), usage);
  EXPECT_THAT(uses, ElementsAre(std::pair("sum", Usage::kCallWithConstant),
                                std::pair("table", Usage::kAddress)));
  EXPECT_TRUE(shared.calls_indirectly);
  EXPECT_THAT(shared.assembly, ElementsAre("fence"));
}

TEST(IrCodecTest, WhatTheFormatCannotHoldIsRefused) {
  Source source("define void @f() prefix i32 1 { ret void }");
  source.Encode("f");
  EXPECT_TRUE(absl::IsUnimplemented(source.encoder.Check()));
}

TEST(IrCodecDeathTest, APartThatIsCutShortIsFatal) {
  Source source(kModule);
  llvm::Module copy("", source.context);
  Decoder decoder(copy, source.encoder.EncodePrelude());
  const std::string part = source.encoder.EncodeDeclaration(*source.module->getFunction("sum"));
  EXPECT_DEATH(decoder.Declare(llvm::StringRef(part).drop_back(), true), "malformed");
}

}  // namespace
}  // namespace kiln::ir_codec
