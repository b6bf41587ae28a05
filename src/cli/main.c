#include "cli/command.h"

int main(int argc, char **argv) {
    return argc < 1 ? NY_EXIT_USAGE : (int)ny_cli_main(argv[0], argc - 1, argv + 1);
}
