//! Taking exports back from the dynamic loader.

use std::ffi::{c_int, c_void};
use std::ptr;

use libc::Elf64_Sym;

use super::{Image, STB_WEAK, for_each_image};
use crate::trampoline::Address;

const PAGE: usize = 4096;
const RTLD_DL_SYMENT: c_int = 1;
const R_X86_64_64: u32 = 1;
const R_X86_64_GLOB_DAT: u32 = 6;

/// Makes it as if these functions had never been exported, to later look-ups and to the weak
/// references that are bound already. Strong references stay as they are.
pub fn withdraw(functions: &[Address]) {
    let symbols: Vec<_> = functions.iter().filter_map(|&function| symbol_at(function)).collect();
    let functions: Vec<_> = functions.iter().map(|function| function.addr().get()).collect();
    for_each_image(&|image| {
        // SAFETY: the loader passes over a symbol without a value, and null is what it gives a weak
        // reference that it cannot bind.
        unsafe {
            symbols.iter().for_each(|symbol| image.clear(symbol + std::mem::offset_of!(Elf64_Sym, st_value)));
            for place in image.weak_references() {
                if functions.contains(&(place as *const usize).read_unaligned()) {
                    image.clear(place);
                }
            }
        }
    });
}

/// The address of the function's entry in its object's symbol table.
fn symbol_at(function: Address) -> Option<usize> {
    let mut symbol = ptr::null_mut();
    // SAFETY: zero is a value of `Dl_info`, and the call writes only that and `symbol`.
    unsafe { libc::dladdr1(function.as_ptr(), &mut std::mem::zeroed(), &mut symbol, RTLD_DL_SYMENT) };
    (!symbol.is_null()).then_some(symbol as usize)
}

impl Image<'_> {
    /// The places that hold the address of a weak symbol.
    fn weak_references(&self) -> impl Iterator<Item = usize> {
        self.relocations()
            .filter(|(it, _)| matches!(it.kind, R_X86_64_64 | R_X86_64_GLOB_DAT) && it.addend == 0)
            .filter(|(_, symbol)| symbol.st_info >> 4 == STB_WEAK)
            .map(|(it, _)| self.base.wrapping_add(it.offset))
    }

    /// Zeroes the aligned word at `place`, if it lies in this object and the system lets us.
    ///
    /// # Safety
    /// Whoever reads the word can take a zero.
    unsafe fn clear(&self, place: usize) {
        let segment = self.segments(libc::PT_LOAD).find(|(segment, _)| segment.contains(&place));
        let Some((_, flags)) = segment.filter(|_| place.is_multiple_of(size_of::<usize>())) else { return };
        let page = place / PAGE * PAGE;
        let is_sealed = self
            .segments(libc::PT_GNU_RELRO)
            .any(|(it, _)| (it.start / PAGE..it.end / PAGE).contains(&(page / PAGE)));
        let protection = libc::PROT_READ
            | if flags & libc::PF_X != 0 { libc::PROT_EXEC } else { 0 }
            | if flags & libc::PF_W != 0 && !is_sealed { libc::PROT_WRITE } else { 0 };
        // SAFETY: the page loses no right in between, and ends with those that the loader gave it.
        unsafe {
            if libc::mprotect(page as *mut c_void, PAGE, protection | libc::PROT_WRITE) == 0 {
                (place as *mut usize).write_volatile(0);
                libc::mprotect(page as *mut c_void, PAGE, protection);
            }
        }
    }
}
