#pragma once

#include "gateway/peer_id.h"
