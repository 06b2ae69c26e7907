#include "format/command/ration.h"

_Thread_local struct pk_ration *pk_ration;
