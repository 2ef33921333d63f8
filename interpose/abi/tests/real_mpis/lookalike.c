/* Libraries that are easy to take for an MPI, or for the wrong one. */

/* Any interposer: a profiling tool, or Onstream itself. */
int MPI_Init(void) { return -1; }
int PMPI_Init(void) { return -1; }

#ifdef COPY
/* What a copy relocation leaves in an executable that names MPI_COMM_WORLD. */
char ompi_mpi_comm_world[512];
#endif

#ifdef UNKNOWN_MPI
int PMPI_Get_version(void) { return -1; }
#endif

#ifdef ABI_VERSION
int MPIR_Dup_fn(void) { return -1; }

int PMPI_Abi_get_version(int *major, int *minor) {
    *major = ABI_VERSION;
    *minor = 0;
    return 0;
}
#endif

#ifdef FORTRAN
void mpi_send_(void) {}
#endif
