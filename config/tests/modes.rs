//! Which mode a communicator gets.

mod support;

use onstream_config::CommId;
use onstream_config::Mode::{self, Auto, KeepSyncs, Off};
use support::{assert_says, load_file, load_variables, rule};

#[test]
fn modes_are_ordered_and_read_back_their_names() {
    assert!(Off < KeepSyncs && KeepSyncs < Auto);
    for mode in Mode::ALL {
        assert_eq!(mode.to_string().parse(), Ok(mode));
    }
    assert_eq!(" Keep_Syncs\r".parse(), Ok(KeepSyncs));
}

#[test]
fn a_bad_mode_lists_the_choices_and_suggests_only_a_near_one() {
    let error = |typed: &str| typed.parse::<Mode>().unwrap_err().to_string();
    let choices = "valid choices: off, keep-syncs, auto";
    assert_says(&error("atuo"), &["did you mean \"auto\"", choices]);
    assert_eq!(error("on"), format!("unknown mode \"on\"; {choices}"));
}

#[test]
fn info_beats_the_file_which_beats_the_parent_which_beats_the_environment() {
    let world = CommId::root("world");
    let (named, unnamed) = (world.child("cart", 1), world.child("dup", 0));
    let file = rule("world/*", "off") + &rule("world/cart:1", "auto");
    let (settings, _) = load_file(file, &[("ONSTREAM_MODE", "keep-syncs")]).unwrap();

    assert_eq!(settings.mode_for(&named, Some(Off), Some(Auto)), Off);
    assert_eq!(settings.mode_for(&named, None, Some(Off)), Auto);
    assert_eq!(settings.mode_for(&unnamed, None, Some(Auto)), Off);
    assert_eq!(settings.mode_for(&named.child("dup", 0), None, Some(Auto)), Auto);
    assert_eq!(settings.mode_for(&world, None, None), KeepSyncs);
}

#[test]
fn nothing_is_tagged_unasked_and_off_in_the_environment_beats_everything() {
    let world = CommId::root("world");
    let (unasked, _) = load_variables(&[]).unwrap();
    assert_eq!(unasked.mode_for(&world, None, None), Off);
    assert_eq!(unasked.mode_for(&world, Some(Auto), None), Auto);

    let (off, _) = load_file(rule("*", "auto"), &[("ONSTREAM_MODE", "off")]).unwrap();
    assert_eq!(off.mode_for(&world, Some(Auto), Some(Auto)), Off);
}

#[test]
fn globs_fit_the_ids_that_the_manual_says() {
    let world = CommId::root("world");
    let ids = [
        world.clone(),
        CommId::root("self"),
        world.child("cart", 12),
        world.child("cart", 12).child("cart_sub", 0),
        world.child("dup", 0).child("cart", 0),
    ];
    let [world, own, cart, cart_sub, deep_cart] = ids.each_ref().map(CommId::as_str);
    assert_eq!(cart_sub, "world/cart:12/cart_sub:0");
    for (pattern, expected) in [
        ("*", vec![world, own, cart, cart_sub, deep_cart]),
        ("world", vec![world]),
        (" World / Cart:* ", vec![cart]),
        ("world/*", vec![cart]),
        ("world/cart:1[0-3]", vec![cart]),
        ("world/**", vec![cart, cart_sub, deep_cart]),
        ("**/cart:*", vec![cart, deep_cart]),
        ("world/**/cart:*", vec![cart, deep_cart]),
        ("**/self", vec![own]),
        ("world/cart:4096", vec![]),
    ] {
        let (settings, warnings) = load_file(rule(pattern, "auto"), &[]).unwrap();
        let is_tagged = |id: &&CommId| settings.mode_for(id, None, None) == Auto;
        let tagged: Vec<_> = ids.iter().filter(is_tagged).map(CommId::as_str).collect();
        assert_eq!((tagged, warnings), (expected, vec![]), "{pattern}");
    }
}

#[test]
fn a_match_that_can_never_fit_gets_a_warning() {
    for (pattern, advice) in [
        ("wrold", "did you mean \"world\""),
        ("MPI_COMM_WORLD", "valid choices: world, self"),
        ("cart:*", "unknown root"),
        ("", "unknown root"),
        ("world/crat:*", "did you mean \"cart\""),
        ("**/spilt:0", "did you mean \"split\""),
        ("world/self", "unknown kind"),
        ("world/", "unknown kind"),
        ("world/cart", "\"cart:*\""),
        ("world/cart:first", "needs a number"),
    ] {
        let (_, warnings) = load_file(rule(pattern, "auto"), &[]).unwrap();
        assert_says(&warnings.concat(), &["onstream.toml:2: ", advice]);
    }
}
