#pragma once

// The factor that saxpy.cl scales by.
#define FACTOR 3.0f
