#pragma once

#include "gateway/exchange.h"
