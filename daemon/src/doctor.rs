//! `onstream doctor`: checks what Onstream needs of this machine, and says how to mend it.

mod finding;
mod gpu;
mod mpi;
mod network;
pub mod probe;

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use std::{env, io};

use clap::ValueHint;
use onstream_config::Settings;
use onstream_config::environment::CONFIG;

use crate::{cuda, preload};
use finding::{Finding, Grade, Subject};
use probe::Probe;

#[derive(clap::Args)]
pub struct Arguments {
    /// Check the MPI that this program links [default: that of mpirun, or of the library path]
    #[arg(value_hint = ValueHint::FilePath)]
    program: Option<PathBuf>,
    /// How many ranks will run on this node, to tell whether they share a GPU
    #[arg(long, value_name = "N")]
    ranks: Option<NonZeroUsize>,
    /// Check this config file too, and the limits against its settings
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Check the CUDA driver that runs on the CPU, in place of a GPU's
    #[arg(long)]
    emulate: bool,
    /// How long each library may take to answer
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    timeout: NonZeroU32,
}

/// Fails if a check does. Warnings cost only speed.
pub fn run(arguments: &Arguments) -> io::Result<ExitCode> {
    let mut grades = Vec::new();
    // Each as soon as it is known, since the next may take long.
    let mut show = |findings: Vec<Finding>| {
        grades.extend(findings.iter().map(|finding| finding.grade));
        findings.iter().try_for_each(|finding| crate::print(finding.to_string().as_bytes()))
    };
    let timeout = Duration::from_secs(arguments.timeout.get().into());
    let libraries = preload::Libraries::find(arguments.emulate);
    let (settings, remarks) = settings(arguments);

    show(vec![installation(&libraries)])?;
    show(remarks)?;
    show(Probe::Mpi { program: arguments.program.clone() }.run(timeout))?;
    let driver = match arguments.emulate {
        true => libraries.ok().and_then(|libraries| libraries.emulator),
        false => Some(cuda::DRIVER.into()),
    };
    if let Some(driver) = driver {
        show(Probe::Gpu { driver, ranks: arguments.ranks, timeout }.run(timeout))?;
    }
    show(Probe::Fabric.run(timeout))?;
    show(vec![network::locked_memory(settings.staging_bytes)])?;

    let count = |grade| grades.iter().filter(|&&it| it == grade).count();
    let (failures, warnings) = (count(Grade::Failure), count(Grade::Warning));
    crate::print(format!("\n{failures} failure(s), {warnings} warning(s)\n").as_bytes())?;
    Ok(if failures > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn installation(libraries: &Result<preload::Libraries, preload::Error>) -> Finding {
    let version = env!("CARGO_PKG_VERSION");
    match libraries {
        Ok(found) => Subject::Onstream.ok(format!("version {version}, {}", found.onstream.display())),
        Err(error) => Subject::Onstream.fails(error, "Install the whole tree, with `make install`."),
    }
}

/// The defaults stand in for settings that cannot be read.
fn settings(arguments: &Arguments) -> (Settings, Vec<Finding>) {
    const MEND: &str = "Correct it. `onstream config` prints every setting.";
    let config = arguments.config.iter().map(|path| (OsString::from(CONFIG), path.into()));
    match Settings::from_variables(env::vars_os().chain(config)) {
        Ok((settings, warnings)) if warnings.is_empty() => (settings, vec![Subject::Settings.ok("valid")]),
        Ok((settings, warnings)) => {
            (settings, warnings.iter().map(|warning| Subject::Settings.warns(warning, MEND)).collect())
        }
        Err(error) => (Settings::new(String::new()), vec![Subject::Settings.fails(error, MEND)]),
    }
}
