//! Reading the loaded objects.

mod withdrawal;

use std::cell::{Cell, OnceCell};
use std::ffi::{CStr, CString, c_int, c_void};
use std::slice;

use libc::{Elf64_Phdr, Elf64_Sym};
pub use withdrawal::withdraw;

const STB_WEAK: u8 = 2;
const SHN_UNDEF: u16 = 0;
const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_RELACOUNT: usize = 0x6fff_fff9;

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

/// Whether any name that the executable itself imports `fits`. A weak reference does not count.
pub fn executable_imports(fits: impl Fn(&CStr) -> bool) -> bool {
    // The executable comes first. `fits` may call the loader, so it runs after the walk.
    let imports = OnceCell::new();
    for_each_image(&|image| _ = imports.get_or_init(|| Vec::from_iter(image.imports().map(CString::from))));
    imports.get().is_some_and(|imports| imports.iter().any(|name| fits(name)))
}

/// Whether any loaded object imports this name. A weak reference does not count.
pub fn any_imports(name: &CStr) -> bool {
    let is_found = Cell::new(false);
    for_each_image(&|image| is_found.set(is_found.get() || image.imports().any(|it| it == name)));
    is_found.get()
}

/// A loaded object, which stays loaded while this exists.
pub struct Image<'a> {
    pub base: usize,
    /// Empty for the executable.
    pub path: &'a CStr,
    headers: &'a [Elf64_Phdr],
}

pub fn for_each_image(mut action: &dyn Fn(&Image)) {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, action: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `action` is the reference below.
        unsafe {
            let headers = slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            let path = CStr::from_ptr((*info).dlpi_name);
            (*action.cast::<&dyn Fn(&Image)>())(&Image { base: word((*info).dlpi_addr), path, headers });
        }
        0
    }
    // SAFETY: `visit` runs only during this call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut action).cast()) };
}

fn word(value: u64) -> usize {
    usize::try_from(value).expect("addresses have 64 bits")
}

impl Image<'_> {
    pub fn segments(&self, kind: u32) -> impl Iterator<Item = (std::ops::Range<usize>, u32)> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.base.wrapping_add(word(header.p_vaddr));
            (start..start + word(header.p_memsz), header.p_flags)
        })
    }

    fn dynamic_entry(&self, tag: usize) -> Option<usize> {
        let (section, _) = self.segments(libc::PT_DYNAMIC).next()?;
        // SAFETY: the segment is mapped, and holds pairs of a tag and a value.
        let entries =
            unsafe { slice::from_raw_parts(section.start as *const [usize; 2], section.len() / 16) };
        entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    fn dynamic_address(&self, tag: usize) -> Option<usize> {
        // The loader has added the base, unless the section is read-only.
        self.dynamic_entry(tag).map(|at| if at < self.base { at + self.base } else { at })
    }

    /// The entries that name a symbol, each with that symbol.
    fn relocations(&self) -> impl Iterator<Item = (&Relocation, &Elf64_Sym)> {
        let table = |start, size| match (self.dynamic_address(start), self.dynamic_entry(size)) {
            // SAFETY: the loader has used this table itself.
            (Some(start), Some(bytes @ 1..)) => unsafe {
                slice::from_raw_parts(start as *const Relocation, bytes / size_of::<Relocation>())
            },
            _ => &[],
        };
        // Those that only add the base come first, and are most of a large library's.
        let data = table(DT_RELA, DT_RELASZ).iter().skip(self.dynamic_entry(DT_RELACOUNT).unwrap_or(0));
        let symbols = self.dynamic_address(DT_SYMTAB).map(|at| at as *const Elf64_Sym);
        let entries = data.chain(table(DT_JMPREL, DT_PLTRELSZ)).filter(|it| it.symbol != 0);
        // SAFETY: as above.
        entries.filter_map(move |it| Some((it, unsafe { &*symbols?.add(it.symbol as usize) })))
    }

    /// The names that it needs another object to define.
    fn imports(&self) -> impl Iterator<Item = &CStr> {
        let names = self.dynamic_address(DT_STRTAB);
        self.relocations()
            .filter(|(_, symbol)| symbol.st_shndx == SHN_UNDEF && symbol.st_info >> 4 != STB_WEAK)
            .filter_map(move |(_, symbol)| {
                // SAFETY: a symbol's name is a C string in that table.
                Some(unsafe { CStr::from_ptr((names? + symbol.st_name as usize) as *const _) })
            })
    }
}
