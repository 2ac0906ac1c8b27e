// Adds up a build's bytes by section, source file and symbol.
#pragma once

#include "client/report/module.h"
#include "client/report/report.pb.h"

namespace kiln::report {

// One for each image, or if there is none, one for the objects together; and one for each GPU.
std::vector<Whole> AddUpSizes(const std::vector<Module>& modules);

// One for each of either build, with only the rows that differ.
std::vector<Whole> CompareSizes(const std::vector<Whole>& before, const std::vector<Whole>& after);

uint64_t Total(const Bytes& bytes);
void Accumulate(Bytes& to, const Bytes& more);

}  // namespace kiln::report
