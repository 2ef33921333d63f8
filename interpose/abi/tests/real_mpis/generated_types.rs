//! Seeded, nested datatypes from every constructor.

use crate::harness::{Real, at, out};

/// No complex types: Open MPI 5.0 packs them wrongly unless strides are multiples of their size.
const NAMED: [&str; 10] = [
    "MPI_BYTE",
    "MPI_SHORT",
    "MPI_INT",
    "MPI_DOUBLE",
    "MPI_2INT",
    "MPI_SHORT_INT",
    "MPI_FLOAT_INT",
    "MPI_LONG_INT",
    "MPI_DOUBLE_INT",
    "MPI_LONG_DOUBLE_INT",
];

/// An argument of a constructor, by the C type that the form without `_c` gives it.
#[derive(Debug)]
enum Argument {
    Word(usize),
    Ints(Vec<isize>),
    /// `int`s that the large-count form takes as `MPI_Count`s.
    Counts(Vec<isize>),
    Addresses(Vec<isize>),
    Types(Vec<usize>),
}
use Argument::{Addresses, Counts, Ints, Types, Word};

/// Makes types, and frees them all when dropped.
pub struct Generator<'a> {
    real: &'a Real,
    state: u64,
    derived: Vec<usize>,
    /// The calls made, for a failing test to print.
    pub history: Vec<String>,
}

impl<'a> Generator<'a> {
    pub fn new(real: &'a Real, seed: u64) -> Self {
        let (derived, history) = Default::default();
        Self { real, state: seed, derived, history }
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (self.state >> 40) as usize % limit
    }

    fn between(&mut self, low: isize, high: isize) -> isize {
        low + self.below(high.abs_diff(low) + 1).cast_signed()
    }

    fn several(&mut self, length: usize, low: isize, high: isize) -> Vec<isize> {
        (0..length).map(|_| self.between(low, high)).collect()
    }

    fn one_of(&mut self, names: &[&str]) -> usize {
        self.real.fact(names[self.below(names.len())])
    }

    pub fn datatype(&mut self, depth: usize) -> usize {
        if depth == 0 {
            return self.predefined();
        }
        let old = self.datatype(depth - 1);
        // Open MPI refuses to make an array of empty elements.
        if self.real.get("Type_size_x", &[old]) == 0 {
            return old;
        }
        let (n, length) = (1 + self.below(4), 1 + self.below(3));
        let lengths = Counts([vec![1], self.several(n - 1, 0, 3)].concat());
        let indices = Counts(self.several(n, -4, 9));
        let addresses = Addresses(self.several(n, -6, 20).iter().map(|it| it * 4).collect());
        let (name, mut arguments) = match self.below(12) {
            0 => ("Type_dup", vec![]),
            1 => ("Type_contiguous", vec![Word(n)]),
            2 => ("Type_vector", vec![Word(n), Word(length), self.stride()]),
            3 => ("Type_create_hvector", vec![Word(n), Word(length), self.word(-6, 20, 4)]),
            4 => ("Type_indexed", vec![Word(n), lengths, indices]),
            5 => ("Type_create_hindexed", vec![Word(n), lengths, addresses]),
            6 => ("Type_create_indexed_block", vec![Word(n), Word(length), indices]),
            7 => ("Type_create_hindexed_block", vec![Word(n), Word(length), addresses]),
            8 => ("Type_create_subarray", self.subarray(length)),
            9 => ("Type_create_darray", self.darray(length)),
            10 => {
                let arguments = [Word(old), self.word(-2, 2, 4), self.word(1, 12, 4)];
                return self.construct("Type_create_resized", &arguments);
            }
            _ => {
                let mut fields = vec![old];
                for _ in 1..n {
                    let depth = self.below(depth);
                    fields.push(self.datatype(depth));
                }
                let arguments = [Word(n), lengths, addresses, Types(fields)];
                return self.construct("Type_create_struct", &arguments);
            }
        };
        arguments.push(Word(old));
        self.construct(name, &arguments)
    }

    fn word(&mut self, low: isize, high: isize, unit: isize) -> Argument {
        Word((self.between(low, high) * unit).cast_unsigned())
    }

    /// Never -1: Open MPI takes a stride of -1 bytes to mean the element's extent.
    fn stride(&mut self) -> Argument {
        let stride = self.between(-2, 6);
        Word((stride - isize::from(stride < 0)).cast_unsigned())
    }

    fn predefined(&mut self) -> usize {
        let choice = self.below(NAMED.len() + if self.real.has_fortran_types() { 2 } else { 0 });
        self.history.push(format!("predefined {choice}"));
        match choice.checked_sub(NAMED.len()) {
            None => self.real.fact(NAMED[choice]),
            Some(0) => self.real.get("Type_create_f90_integer", &[4]),
            Some(_) => self.real.get("Type_create_f90_real", &[12, 30]),
        }
    }

    fn order(&mut self) -> Argument {
        Word(self.one_of(&["MPI_ORDER_C", "MPI_ORDER_FORTRAN"]))
    }

    fn subarray(&mut self, axes: usize) -> Vec<Argument> {
        let (starts, subsizes) = (self.several(axes, 0, 1), self.several(axes, 1, 3));
        let sizes = (0..axes).map(|axis| starts[axis] + subsizes[axis] + self.between(0, 1));
        let sizes = Counts(sizes.collect());
        vec![Word(axes), sizes, Counts(subsizes), Counts(starts), self.order()]
    }

    fn darray(&mut self, axes: usize) -> Vec<Argument> {
        let constant = |name| self.real.fact(&format!("MPI_DISTRIBUTE_{name}")).cast_signed();
        let [none, block, cyclic, default] = ["NONE", "BLOCK", "CYCLIC", "DFLT_DARG"].map(constant);
        let sizes = self.several(axes, 1, 7);
        let (mut distributions, mut lengths, mut grid) = (vec![], vec![], vec![]);
        for size in &sizes {
            let owners = self.between(1, 3);
            let (distribution, length, owners) = match self.below(5) {
                0 => (none, default, 1),
                1 => (block, default, owners),
                2 => (block, size / owners + self.between(1, 2), owners),
                3 => (cyclic, default, owners),
                _ => (cyclic, self.between(1, 3), owners),
            };
            distributions.push(distribution);
            lengths.push(length);
            grid.push(owners);
        }
        let ranks = grid.iter().product::<isize>().cast_unsigned();
        let mut arguments = vec![Word(ranks), Word(self.below(ranks)), Word(axes), Counts(sizes)];
        arguments.extend([Ints(distributions), Ints(lengths), Ints(grid), self.order()]);
        arguments
    }

    /// Calls the constructor or, half of the time, its large-count form if the MPI has one.
    fn construct(&mut self, name: &str, arguments: &[Argument]) -> usize {
        let large_name = format!("{name}_c");
        let is_large = self.below(2) == 0 && self.real.has(&large_name);
        let name = if is_large { &large_name } else { name };
        let pack = |values: &mut dyn Iterator<Item = usize>, width: usize| -> Vec<u8> {
            values.flat_map(|it| it.to_le_bytes().into_iter().take(width)).collect()
        };
        let signed = |values: &[isize], width| pack(&mut values.iter().map(|it| it.cast_unsigned()), width);
        let arrays: Vec<Vec<u8>> = (arguments.iter())
            .map(|argument| match argument {
                Word(_) => Vec::new(),
                Counts(values) if is_large => signed(values, 8),
                Ints(values) | Counts(values) => signed(values, 4),
                Addresses(values) => signed(values, 8),
                Types(handles) => pack(&mut handles.iter().copied(), self.real.mpi.handle_size()),
            })
            .collect();
        let words: Vec<usize> = (arguments.iter().zip(&arrays))
            .map(|(argument, array)| match argument {
                Word(word) => *word,
                _ => at(&**array),
            })
            .collect();
        let mut datatype = self.real.get(name, &words);
        self.real.call("Type_commit", &[out(&mut datatype)]);
        self.history.push(format!("{datatype} = {name}{arguments:?}"));
        self.derived.push(datatype);
        datatype
    }
}

impl Drop for Generator<'_> {
    fn drop(&mut self) {
        for datatype in &mut self.derived {
            self.real.call("Type_free", &[out(datatype)]);
        }
    }
}
