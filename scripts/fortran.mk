# Builds the Fortran test program, once for each binding of each MPI that has them.

BINDINGS := mpif mpi f08
FORTRAN_MPIS := $(filter-out mpi-abi,$(MPIS) $(OTHER_MPIS))
GFORTRAN := .deps/gfortran/bin/x86_64-conda-linux-gnu-gfortran

FORTRAN_LIBRARIES := mpifort
build/openmpi/% build/openmpi4/%: FORTRAN_LIBRARIES := mpi_usempif08 mpi_usempi_ignore_tkr mpi_mpifh

# mpif.h declares constants that no one program uses, and Open MPI 4 keeps its modules in lib/.
COMPILE_FORTRAN = mkdir -p $@.modules && $(GFORTRAN) -O2 -g -fPIE $(WARNINGS) -Wno-unused-parameter \
	-ffree-line-length-none -DBINDING_$* -J$@.modules -I$(PREFIX)/include -I$(PREFIX)/lib -c -o $@ $<
# With a static libgfortran, the programs also run where there is no Fortran compiler.
LINK_FORTRAN = $(CC) -Wl,$(LINKER_OPTIONS) -o $@ $^ $(FORTRAN_LIBRARIES:%=$(PREFIX)/lib/lib%.so) \
	"$$($(GFORTRAN) -print-file-name=libgfortran.a)" $(LIBRARIES)

define fortran_rules
$(call rule,build/$1/tests/steps.o,tests/fortran/steps.c,$$(COMPILE_C) -c)
$(call rule,build/$1/tests/exchanges_%.o,tests/fortran/exchanges.F90,$$(COMPILE_FORTRAN),setup-gfortran)
$(call rule,build/$1/tests/fortran_%,build/$1/tests/steps.o build/$1/tests/exchanges_%.o,$$(LINK_FORTRAN))
programs: $(BINDINGS:%=build/$1/tests/fortran_%)
endef
$(foreach mpi,$(FORTRAN_MPIS),$(eval $(call fortran_rules,$(mpi))))
