// Words for a function and its figures, so that every tool says them alike.
#pragma once

#include <string>

#include "kiln/v1/response.pb.h"
#include "proto/common/kernel_rules.h"

namespace kiln {

// The name as its author wrote it. One that is not mangled comes back as it is.
std::string Demangle(const std::string& name);

// "ns::f<int>" for "ns::f<int>(char const*) const".
std::string WithoutParameters(const std::string& demangled);

// "void fill" for the mangled name of "void fill<8>(int*)".
std::string TemplateName(const std::string& name);

// clang makes each OpenCL kernel's body a function too, which is rarely called.
bool IsKernelBody(const std::string& name);

// A kernel's occupancy, from 0 to 1.
double ShareOfWaves(const v1::FunctionStatistics& kernel);

// "4/8": waves for each SIMD, and the most that the GPU can run.
std::string FormatOccupancy(const v1::FunctionStatistics& kernel);

// "VGPRs and LDS". Empty if nothing holds the kernel back.
std::string FormatOccupancyLimits(const v1::FunctionStatistics& kernel);

// "counts (4096 B), an unnamed local (16 B)".
std::string FormatScratchVariables(const v1::FunctionStatistics& kernel);

// "1 kernel", "2 kernels".
std::string Count(uint64_t count, const std::string& noun);

// The module has functions, and none was measured.
bool LacksFigures(const v1::Statistics& statistics);

// "16", or "16+" if the frame grows at run time.
std::string FormatStack(const v1::FunctionStatistics& function);

}  // namespace kiln
