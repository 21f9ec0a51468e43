//! Turns the app's Tailwind classes into CSS.

use std::{collections::BTreeSet, fs, path::Path};

use anyhow::ensure;

/// Fails on a class that yields no rule, which the generator would silently leave out.
pub fn generate(root: &Path) -> anyhow::Result<String> {
    let theme = fs::read_to_string(root.join("style/theme.css"))?;
    let mut config = encre_css::Config::default();
    for name in
        theme.lines().filter_map(|line| Some(line.trim().strip_prefix("--color-")?.split_once(':')?.0))
    {
        config.theme.colors.add(name.to_owned(), format!("var(--color-{name})"));
    }

    let mut classes = BTreeSet::new();
    collect_classes(&root.join("app/src"), &mut classes)?;
    let css = encre_css::generate(classes.iter().map(String::as_str), &config) + "\n" + &theme;

    let plain = css.replace('\\', "");
    let has_rule = |class: &&String| [" ", ":"].iter().any(|next| plain.contains(&format!(".{class}{next}")));
    let unknown: Vec<_> = classes.iter().filter(|class| !has_rule(class)).collect();
    ensure!(unknown.is_empty(), "these classes yield no CSS: {unknown:?}");
    Ok(css)
}

fn collect_classes(path: &Path, classes: &mut BTreeSet<String>) -> anyhow::Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| collect_classes(&entry?.path(), classes));
    }
    let source = fs::read_to_string(path)?;
    for opening in ["class=", "tw("] {
        let lists = source
            .split(opening)
            .skip(1)
            .filter_map(|rest| rest.trim_start().strip_prefix('"')?.split('"').next());
        classes.extend(lists.flat_map(str::split_whitespace).map(str::to_owned));
    }
    Ok(())
}
