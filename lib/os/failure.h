#include "os/disk.h"
