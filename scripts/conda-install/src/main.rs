//! `conda-install PREFIX SPEC...` creates a conda environment from conda-forge.
//!
//! The rattler project's own command would do, but building it needs CMake.

use std::{env, error::Error, path};

use rattler::install::Installer;
use rattler_conda_types::{Channel, ChannelConfig, MatchSpec, ParseStrictness, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo::Solver};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let prefix = arguments.next().ok_or("usage: conda-install PREFIX SPEC...")?;
    let specs = arguments
        .map(|spec| MatchSpec::from_str(&spec, ParseStrictness::Strict))
        .collect::<Result<Vec<_>, _>>()?;

    let config = ChannelConfig::default_with_root_dir(env::current_dir()?);
    let channel = Channel::from_name("conda-forge", &config);
    let candidates = Gateway::new()
        .query([channel], [Subdir::Linux64, Subdir::NoArch], specs.clone())
        .recursive(true)
        .await?;

    let this_machine = VirtualPackage::detect(&VirtualPackageOverrides::from_env(), None)?;
    let solution = Solver.solve(SolverTask {
        specs,
        virtual_packages: this_machine.into_iter().map(Into::into).collect(),
        ..candidates.iter().collect::<SolverTask<_>>()
    })?;

    Installer::new().install(path::absolute(prefix)?, solution.records).await?;
    Ok(())
}
