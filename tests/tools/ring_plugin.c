// The ring program as a library, which brings in MPI late, as a Python extension does.
#include "../programs/ring.c"
