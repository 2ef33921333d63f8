use onstream_config::Settings;

/// The settings and warnings, or the error message.
pub type Loaded = Result<(Settings, Vec<String>), String>;

pub fn load_variables(variables: &[(&str, &str)]) -> Loaded {
    let variables = variables.iter().map(|(name, value)| (name.into(), value.into()));
    Settings::from_variables(variables).map_err(|error| error.to_string())
}

pub fn load_file(contents: impl AsRef<[u8]>, variables: &[(&str, &str)]) -> Loaded {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("onstream.toml");
    std::fs::write(&path, contents).unwrap();
    load_variables(&[variables, &[("ONSTREAM_CONFIG", path.to_str().unwrap())]].concat())
}

pub fn rule(pattern: &str, mode: &str) -> String {
    format!("[[communicator]]\nmatch = \"{pattern}\"\nmode = \"{mode}\"\n")
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
}
