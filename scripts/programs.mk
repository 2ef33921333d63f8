# Builds the examples and the test programs into build/<mpi>/, once for each MPI.

# Everything is built for MPIS, and for OTHER_MPIS only FEW_OUTPUTS.
MPIS := openmpi mpich
OTHER_MPIS := $(filter-out $(MPIS),openmpi4 mpich5 mvapich mpi-abi)
CUDA := .deps/cuda
EXAMPLES := cg halo3d jacobi

# The standard ABI is a second library of MPICH 5's.
installation = $(1:mpi-abi=mpich5)
PREFIX = .deps/$(call installation,$(MPI))
MPI_LIBRARY := libmpi.so
build/mpi-abi/%: MPI_LIBRARY := libmpi_abi.so
build/mpi-abi/%: MPI_DEFINES := -DMPI_ABI

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror
INCLUDES = -Iinterpose/include -isystem $(PREFIX)/include $(MPI_DEFINES)
TRACK_HEADERS = -MMD -MP -MT $@ -MF $@.d
# Machine code for each generation keeps JIT compilation out of measured start-up times.
GPU_CODE := -gencode 'arch=compute_75,code=[compute_75,sm_75,sm_80,sm_90,sm_100,sm_120]'

# By path, because -L would also offer the linker conda's C++ runtime.
LIBRARIES = $(EXPLICIT_LIBRARIES) $(PREFIX)/lib/$(MPI_LIBRARY) $(CUDA)/lib/stubs/libcuda.so -lpthread -ldl -lm
# New dtags make the rpath a RUNPATH, so that LD_LIBRARY_PATH can name another installation.
LINKER_OPTIONS = --as-needed,--allow-shlib-undefined,--enable-new-dtags,-rpath,$(CURDIR)/$(PREFIX)/lib

COMPILE_C = $(CC) $(CFLAGS) $(WARNINGS) $(TRACK_HEADERS) $(INCLUDES) \
	-isystem $(CUDA)/targets/x86_64-linux/include -o $@ $<
BUILD_C = $(COMPILE_C) -Wl,$(LINKER_OPTIONS) $(LIBRARIES)
BUILD_CUDA = $(CUDA)/bin/nvcc -O2 $(GPU_CODE) --Werror all-warnings $(WARNINGS:%=-Xcompiler %) \
	$(TRACK_HEADERS) $(INCLUDES) -DMPICH_SKIP_MPICXX -Xlinker $(LINKER_OPTIONS) -o $@ $< $(LIBRARIES)
SHARED_RUNTIME := --cudart shared -Xlinker -rpath,$(CURDIR)/$(CUDA)/lib

names = $(basename $(notdir $(wildcard $1)))
BENCHMARKS := $(call names,examples/bench/*.cu)
kernel_files = $(1:=.ptx) $(1:=.so)

# These call an explicit API. By its soname, a preloaded copy of the library stands in for the linked one.
ENQUEUE_EXAMPLES := $(addprefix enqueue/,$(call names,examples/enqueue/*.c))
EXPLICIT := $(ENQUEUE_EXAMPLES) $(addprefix tests/,$(call names,$(patsubst %,tests/programs/%*.c,acx continuations deferred enqueue proposals)))
# Onstream defines so much of MPI and the driver that the linker could find no need for them.
WITH_ONSTREAM := -Xlinker --no-as-needed -Xlinker -rpath=$(CURDIR)/target/release target/release/libonstream.so

OUTPUTS := $(foreach name,$(EXAMPLES) $(ENQUEUE_EXAMPLES),$(name) $(call kernel_files,$(name))) $(addprefix tests/, \
	$(call names,tests/programs/*.c tests/runtime/*.cu) \
	$(call kernel_files,$(call names,tests/programs/*.cu)) \
	$(patsubst %,lib%.so,$(call names,tests/tools/*.c)))
FEW_OUTPUTS := $(addprefix tests/,completion continuations_attributes continuations_blocked datatypes partitioned paths \
	proposals_mpich ring tagging $(call kernel_files,kernels))

# These are run with Open MPI only.
programs: $(addprefix build/openmpi/,$(BENCHMARKS) tests/shared_runtime tests/per_thread_runtime) \
	$(foreach mpi,$(MPIS),$(OUTPUTS:%=build/$(mpi)/%)) \
	$(foreach mpi,$(OTHER_MPIS),$(FEW_OUTPUTS:%=build/$(mpi)/%))

# A test runs the Python that comes with ruff.
programs: | setup-ruff

# $(call rule,TARGET,PREREQUISITES,COMMAND[,SETUP]). A target in build/<mpi>/ needs that MPI installed.
define rule
$1: $2 | setup-cuda $4 $(addprefix setup-,$(call installation,$(filter $(subst /, ,$1),$(MPIS) $(OTHER_MPIS))))
	@mkdir -p $$(@D)
	@echo "build $$@"
	@$3
endef

# $(call kernel_rules,NAME,SOURCE). Kernels know nothing of MPI, so each is compiled once. The
# emulator's copy follows the PTX, whose headers are tracked.
define kernel_rules
$(call rule,build/kernels/$1.ptx,$2 scripts/compile-ptx,scripts/compile-ptx $$< $$@ -Iinterpose/include $$(TRACK_HEADERS))
$(call rule,build/kernels/$1.so,$2 build/kernels/$1.ptx $(KERNEL_EMULATION),tests/emulator/compile-kernels $$< $$@ -Iinterpose/include)
endef
KERNEL_EMULATION := tests/emulator/compile-kernels $(wildcard tests/emulator/include/*)

# $(call mpi_rules,MPI). Kernel files are replaced, not overwritten: a running test may map them.
define mpi_rules
build/$1/%: MPI := $1
$(EXPLICIT:%=build/$1/%): EXPLICIT_LIBRARIES := $(WITH_ONSTREAM)
$(EXPLICIT:%=build/$1/%): | all
build/$1/enqueue/detached_tasks: override CFLAGS += -fopenmp
$(call rule,build/$1/enqueue/%,examples/enqueue/%.c,$$(BUILD_C))
$(call rule,build/$1/%,examples/bench/%.cu,$$(BUILD_CUDA))
$(call rule,build/$1/tests/shared_runtime,tests/runtime/runtime_cases.cu,$$(BUILD_CUDA) $$(SHARED_RUNTIME))
$(call rule,build/$1/tests/per_thread_runtime,tests/runtime/runtime_cases.cu,$$(BUILD_CUDA) --default-stream per-thread)
$(call rule,build/$1/tests/%,tests/programs/%.c,$$(BUILD_C))
$(call rule,build/$1/tests/%,tests/runtime/%.cu,$$(BUILD_CUDA))
$(call rule,build/$1/tests/lib%.so,tests/tools/%.c,$$(BUILD_C) -shared -fPIC)
$(call rule,build/$1/%.ptx,build/kernels/%.ptx,cp --remove-destination $$< $$@)
$(call rule,build/$1/%.so,build/kernels/%.so,cp --remove-destination $$< $$@)
endef

$(eval $(call kernel_rules,tests/%,tests/programs/%.cu))
$(eval $(call kernel_rules,enqueue/%,examples/enqueue/%.cu))
# An enqueue example with no kernels of its own has the ping-pong's.
$(foreach kind,ptx so,$(eval $(call rule,build/kernels/enqueue/%.$(kind),build/kernels/enqueue/ping_pong.$(kind),cp $$< $$@)))
$(foreach name,$(EXAMPLES),$(eval $(call kernel_rules,$(name),examples/$(name)/$(name).cu)))
$(foreach mpi,$(MPIS) $(OTHER_MPIS),$(eval $(call mpi_rules,$(mpi))) $(foreach name,$(EXAMPLES), \
	$(eval $(call rule,build/$(mpi)/$(name),examples/$(name)/$(name).c,$$(BUILD_C)))))

# Only MVAPICH brings libfabric's headers.
build/%/tests/libhmem_fabric.so: INCLUDES += -idirafter .deps/mvapich/include
$(MPIS:%=build/%/tests/libhmem_fabric.so): | setup-mvapich

# This MPI has no partitioned calls of its own.
build/openmpi4/tests/partitioned: EXPLICIT_LIBRARIES := $(WITH_ONSTREAM)
build/openmpi4/tests/partitioned: | all

# Built against MPICH alone, as a binary that has never heard of Onstream is.
build/mpich/enqueue/ping_pong_mpich: EXPLICIT_LIBRARIES :=

# The Rust example is built for Open MPI only. bindgen needs libclang, and takes stddef.h from the C compiler.
RUST_EXAMPLE := examples/enqueue/rust
rust_example = MAKEFLAGS= MPICC=$(CURDIR)/.deps/openmpi/bin/mpicc OMPI_CC=$(CC) LIBCLANG_PATH=$(CURDIR)/.deps/libclang/lib \
	BINDGEN_EXTRA_CLANG_ARGS="-isystem $$($(CC) -print-file-name=include)" \
	cargo $1 --quiet --locked --manifest-path $(RUST_EXAMPLE)/Cargo.toml --target-dir target/rust-example
BUILD_RUST = $(call rust_example,rustc) -- -L $(CURDIR)/target/release \
	-C link-arg=-Wl,$(LINKER_OPTIONS),-rpath,$(CURDIR)/target/release && cp target/rust-example/debug/ping-pong $@
$(eval $(call rule,build/openmpi/enqueue/ping_pong_rust,$(wildcard $(RUST_EXAMPLE)/Cargo.* $(RUST_EXAMPLE)/src/*), \
	$$(BUILD_RUST),setup-libclang all))
programs: $(addprefix build/openmpi/enqueue/,ping_pong_rust $(call kernel_files,ping_pong_rust))

.PHONY: lint-rust-example
lint: lint-rust-example
lint-rust-example: | setup-openmpi setup-libclang
	cargo fmt --check --manifest-path $(RUST_EXAMPLE)/Cargo.toml
	$(call rust_example,clippy) -- -D warnings

-include $(wildcard build/*/*.d build/*/tests/*.d build/*/enqueue/*.d)
