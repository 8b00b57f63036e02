#include "store/log_reader.h"
