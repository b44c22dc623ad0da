// The kernel's arguments. Each 64 bytes of them is a miss in the constant cache when it is first
// read, so they stand in the order in which they are needed.
#pragma once

#include "common/epilogue.cuh"
#include "wgmma/loads.cuh"
#include "wgmma/scales.cuh"

namespace tilesmith {

struct Arguments {
  Plan plan;
  Settings settings;
  Matrices x, y;  ///< As the loads find them: in workspace, if they have been repacked.
  Epilogue epilogue;
  Quad* partials;
  ScaleTables scales;
  Routing routing;
};

struct Maps {
  OperandMaps x, y, d;
};

}  // namespace tilesmith
