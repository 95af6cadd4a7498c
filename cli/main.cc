#include "cli/cli.h"

int main(int argc, char** argv) { return headrace::cli::run_program({argv + 1, argv + argc}); }
