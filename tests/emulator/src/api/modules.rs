//! Modules, and finding what is in them.

use std::{
    ffi::{OsStr, c_char},
    fs,
    os::unix::ffi::OsStrExt,
    path::Path,
    sync::Arc,
};

use super::functions::{FUNCTIONS, Function};
use crate::{
    context::{self, Context},
    error::{Error, Result, require},
    ffi::{In, Out},
    handles::{Family, Handle, Table},
    kernel::Image,
    memory::regions::{self, Kind, Region},
};

/// The host's builds of the modules that Onstream ships as PTX.
const ONSTREAM_MODULES: &[&[u8]] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

static MODULES: Table<Arc<Module>> = Table::new(Family::Module);

struct Module {
    context: Arc<Context>,
    image: Arc<Image>,
    functions: Vec<Handle>,
}

impl Drop for Module {
    fn drop(&mut self) {
        FUNCTIONS.remove_where(|function| Arc::ptr_eq(&function.image, &self.image));
        let is_ours = |region: &Region| {
            let mut variables = self.image.variables.iter();
            variables.any(|variable| variable.range == region.range)
        };
        regions::lock().remove_where(is_ours);
    }
}

pub fn forget_all_of(context: &Context) {
    MODULES.remove_where(|module| module.context.id == context.id);
}

fn install(module: &Out<Handle>, context: Arc<Context>, image: Image) -> Result {
    require(!module.is_null(), Error::INVALID_VALUE)?;
    context::wait_for_device();
    context.fault.check()?;
    let image = Arc::new(image);
    let function =
        |index| Function { context_id: context.id, image: Arc::clone(&image), index, cluster: [0; 3] };
    let functions = (0..image.kernels.len()).map(|index| FUNCTIONS.insert(function(index))).collect();
    module.set(MODULES.insert(Arc::new(Module { context, image, functions })))
}

/// The names that follow `.entry` in PTX.
fn entry_names(ptx: &str) -> Vec<&str> {
    let code = ptx.lines().flat_map(|line| line.split("//").next());
    let words = code.flat_map(|line| line.split([' ', '\t', '(']));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let entries = words.windows(2).filter(|pair| pair[0] == ".entry");
    entries.map(|pair| pair[1]).collect()
}

/// Loads the host's build of the module, which has the same path but ends in `.so`.
#[unsafe(no_mangle)]
pub extern "C" fn cuModuleLoad(module: Out<Handle>, path: In<c_char>) -> Result {
    let context = context::current()?;
    let path = Path::new(OsStr::from_bytes(path.text()?.to_bytes())).with_extension("so");
    let bytes = fs::read(&path).map_err(|error| {
        eprintln!("cuda emulator: cannot read {}, which compile-kernels makes: {error}", path.display());
        Error::FILE_NOT_FOUND
    })?;
    install(&module, context, Image::load(&bytes)?)
}

/// Takes only PTX whose entries are all in one of Onstream's modules.
#[unsafe(no_mangle)]
pub extern "C" fn cuModuleLoadData(module: Out<Handle>, ptx: In<c_char>) -> Result {
    let context = context::current()?;
    let ptx = ptx.text()?.to_string_lossy();
    let entries = entry_names(&ptx);
    for bytes in ONSTREAM_MODULES {
        let mut image = Image::load(bytes)?;
        image.kernels.retain(|kernel| entries.contains(&&*kernel.name.to_string_lossy()));
        if !entries.is_empty() && image.kernels.len() == entries.len() {
            return install(&module, context, image);
        }
    }
    eprintln!("cuda emulator: only Onstream's kernels load from memory; use cuModuleLoad");
    Err(Error::NO_BINARY_FOR_GPU)
}

/// The options tune a compiler that does not run here.
#[unsafe(no_mangle)]
pub extern "C" fn cuModuleLoadDataEx(
    module: Out<Handle>,
    ptx: In<c_char>,
    _option_count: u32,
    _options: usize,
    _values: usize,
) -> Result {
    cuModuleLoadData(module, ptx)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleUnload(module: Handle) -> Result {
    MODULES.get(module)?.context.wait_with_lock();
    MODULES.remove(module).map(drop)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: In<c_char>) -> Result {
    let (module, name) = (MODULES.get(module)?, name.text()?);
    let index = module.image.kernels.iter().position(|kernel| *kernel.name == *name);
    function.set(module.functions[index.ok_or(Error::NOT_FOUND)?])
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleGetGlobal_v2(
    address: Out<usize>,
    size: Out<usize>,
    module: Handle,
    name: In<c_char>,
) -> Result {
    let module = MODULES.get(module)?;
    let variable = module.image.variable(name.text()?)?;
    let mut regions = regions::lock();
    if regions.containing(variable.range.start).is_none() {
        let kind = Kind::Variable { managed: variable.managed };
        regions.insert(Region::borrowed(variable.range.clone(), kind, module.context.handle));
    }
    address.set_if_wanted(variable.range.start);
    size.set_if_wanted(variable.range.len());
    Ok(())
}

/// Any `__device__` pointer serves as a texture reference, and its address as the handle.
#[unsafe(no_mangle)]
pub extern "C" fn cuModuleGetTexRef(reference: Out<Handle>, module: Handle, name: In<c_char>) -> Result {
    reference.set(MODULES.get(module)?.image.variable(name.text()?)?.range.start)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuTexRefSetAddress_v2(
    offset: Out<usize>,
    reference: Handle,
    address: usize,
    _size: usize,
) -> Result {
    let is_bound = MODULES.all().iter().any(|module| module.image.bind(reference, address));
    offset.set_if_wanted(0);
    require(is_bound, Error::INVALID_HANDLE)
}
