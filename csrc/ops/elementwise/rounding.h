#pragma once

/* The values of roundMode in ForeachRoundOffNumber. */
enum { OFF_NEAREST = 1, OFF_FLOOR = 2, OFF_CEIL = 3, OFF_TRUNCATE = 5, OFF_FRACTION = 7 };
