#include "server/worker/incremental/join/join.h"

#include <gmock/gmock.h>

#include <map>

#include "llvm/MC/TargetRegistry.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/TargetSelect.h"
#include "server/worker/targets/assemble.h"

namespace kiln::join {
namespace {

using llvm::cantFail;
using testing::ElementsAre;
using testing::HasSubstr;

// Joins units that are written in RISC-V assembly, and reads the result with LLVM's own reader.
class JoinTest : public testing::Test {
 protected:
  JoinTest() {
    LLVMInitializeRISCVTargetInfo();
    LLVMInitializeRISCVTarget();
    LLVMInitializeRISCVTargetMC();
    LLVMInitializeRISCVAsmParser();
    options_.rules = TargetInfo::Of(triple_).facts.join;
    options_.source_name = "m.c";
  }

  absl::Status JoinAll(const std::vector<std::string>& units) {
    std::string error;
    const std::unique_ptr<llvm::TargetMachine> machine(
        llvm::TargetRegistry::lookupTarget(triple_, error)
            ->createTargetMachine(triple_, "", "", {}, std::nullopt));
    std::vector<std::string> objects;
    objects.reserve(units.size());
    for (const std::string& unit : units) objects.push_back(Assemble(unit, *machine).value_or(""));
    bytes_.clear();
    llvm::raw_string_ostream output(bytes_);
    absl::Status status =
        Join(std::vector<llvm::StringRef>(objects.begin(), objects.end()), options_, output);
    if (status.ok())
      object_ = cantFail(llvm::object::ObjectFile::createELFObjectFile({bytes_, ""}));
    return status;
  }

  // The contents of each section of that name.
  std::vector<std::string> Sections(llvm::StringRef name) const {
    std::vector<std::string> contents;
    for (const llvm::object::SectionRef section : object_->sections()) {
      if (cantFail(section.getName()) == name)
        contents.emplace_back(cantFail(section.getContents()));
    }
    return contents;
  }

  // Each symbol of that name, as "global 8", "local 0" or "undefined".
  std::vector<std::string> Symbols(llvm::StringRef name) const {
    std::vector<std::string> found;
    for (const llvm::object::ELFSymbolRef symbol : object_->symbols()) {
      if (cantFail(symbol.getName()) != name) continue;
      const std::string binding =
          symbol.getBinding() == llvm::ELF::STB_LOCAL ? "local " : "global ";
      found.push_back(cantFail(symbol.getSection()) == object_->section_end()
                          ? "undefined"
                          : binding + std::to_string(cantFail(symbol.getValue())));
    }
    return found;
  }

  // Each as "OFFSET SYMBOL".
  std::vector<std::string> Relocations() const {
    std::vector<std::string> found;
    for (const llvm::object::SectionRef section : object_->sections()) {
      for (const llvm::object::RelocationRef relocation : section.relocations()) {
        found.push_back(std::to_string(relocation.getOffset()) + " " +
                        cantFail(relocation.getSymbol()->getName()).str());
      }
    }
    return found;
  }

  llvm::Triple triple_{"riscv64-unknown-linux-gnu"};
  Options options_;

 private:
  std::string bytes_;
  std::unique_ptr<llvm::object::ObjectFile> object_;
};

constexpr char kCallee[] = ".globl callee\n callee: ret\n";
constexpr char kCaller[] = ".globl caller\n caller: call callee\n call outside\n";

TEST_F(JoinTest, MovesSymbolsAndRelocationsWithTheirCodeAtBothWidths) {
  for (const char* triple : {"riscv64-unknown-linux-gnu", "riscv32-unknown-elf"}) {
    triple_ = llvm::Triple(triple);
    ASSERT_TRUE(JoinAll({kCallee, kCaller}).ok());
    EXPECT_THAT(Sections(".text"), ElementsAre(testing::SizeIs(20)));
    EXPECT_THAT(Symbols("callee"), ElementsAre("global 0"));
    EXPECT_THAT(Symbols("caller"), ElementsAre("global 4"));
    EXPECT_THAT(Symbols("outside"), ElementsAre("undefined"));
    EXPECT_THAT(Relocations(), ElementsAre("4 callee", "12 outside"));
  }
}

TEST_F(JoinTest, GivesAStaticItsNameAndBindingBack) {
  options_.locals["callee"] = "helper";
  ASSERT_TRUE(JoinAll({kCaller, kCallee}).ok());
  EXPECT_THAT(Symbols("helper"), ElementsAre("local 16"));
  EXPECT_THAT(Symbols("callee"), ElementsAre());
  EXPECT_THAT(Relocations(), ElementsAre("0 helper", "8 outside"));
}

TEST_F(JoinTest, CallsALocalTwinOfWhatMustNotBePreempted) {
  options_.bound_locally.insert("callee");
  ASSERT_TRUE(JoinAll({kCallee, kCaller}).ok());
  EXPECT_THAT(Symbols("callee"), ElementsAre("global 0"));
  EXPECT_THAT(Symbols(".Lcallee$local"), ElementsAre("local 0"));
  EXPECT_THAT(Relocations(), ElementsAre("4 .Lcallee$local", "12 outside"));
}

TEST_F(JoinTest, AlignsDataOrKeepsItApart) {
  const std::vector<std::string> units = {".data\n .ascii \"a\"",
                                          ".data\n .balign 4\n .ascii \"b\""};
  ASSERT_TRUE(JoinAll(units).ok());
  EXPECT_THAT(Sections(".data"), ElementsAre(std::string("a\0\0\0b", 5)));
  options_.separate_data = true;
  ASSERT_TRUE(JoinAll(units).ok());
  EXPECT_THAT(Sections(".data"), ElementsAre("a", "b"));
}

TEST_F(JoinTest, LeavesAnAlignmentToTheLinkerWhereItMayShortenCode) {
  const std::string aligned = ".balign 64\n" + std::string(kCallee);
  ASSERT_TRUE(JoinAll({kCaller, aligned}).ok());
  EXPECT_THAT(Symbols("callee"), ElementsAre("global 64"));
  ASSERT_TRUE(JoinAll({".option relax\n" + std::string(kCaller), aligned}).ok());
  EXPECT_THAT(Symbols("callee"), ElementsAre("global 76"));
}

TEST_F(JoinTest, BindsAUseToAnotherUnitsLabel) {
  ASSERT_TRUE(JoinAll({kCaller, "outside: ret"}).ok());
  EXPECT_THAT(Symbols("outside"), ElementsAre("local 16"));
}

TEST_F(JoinTest, KeepsOneCopyOfAGroupAndOfAComment) {
  const std::string unit = R"(
      .ident "kiln"
      .section .data.once,"awG",@progbits,once,comdat
      .weak once
      once: .ascii "x")";
  ASSERT_TRUE(JoinAll({unit, unit}).ok());
  EXPECT_THAT(Sections(".data.once"), ElementsAre("x"));
  EXPECT_THAT(Sections(".group"), testing::SizeIs(1));
  EXPECT_THAT(Sections(".comment"), ElementsAre(std::string("\0kiln\0", 6)));
}

TEST_F(JoinTest, RefusesWhatOneObjectCouldNotMean) {
  const auto refusal = [this](const std::vector<std::string>& units) {
    const absl::Status status = JoinAll(units);
    return absl::IsUnimplemented(status) ? std::string(status.message()) : "";
  };
  EXPECT_THAT(refusal({kCallee, kCallee}), HasSubstr("define one symbol: callee"));
  EXPECT_THAT(refusal({kCaller, "outside: ret", "outside: ret"}), HasSubstr("share a label"));
  EXPECT_THAT(refusal({".section .llvm_stackmaps\n .byte 3"}), HasSubstr("cannot be joined"));
  EXPECT_THAT(refusal({".attribute stack_align, 16", ".attribute stack_align, 8"}),
              HasSubstr("build attributes differ"));
  options_.locals["callee"] = "helper";
  EXPECT_THAT(refusal({kCaller}), HasSubstr("no unit defines a local: helper"));
}

}  // namespace
}  // namespace kiln::join
