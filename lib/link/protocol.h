#pragma once

#include "gateway/link.h"
