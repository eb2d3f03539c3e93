/* The decoder lives in symbolize/, which needs it too. */
#pragma once

#include "symbolize/instruction.h"
