//! Gives a command the daemon's flags, the cluster's name and the region among them, before its own are read.

use std::ffi::{OsStr, OsString};

use clap::{Arg, ArgMatches, Command};

use super::leader::read_bulletin;
use crate::cli::live::{
    process::block_on,
    target::{Access, visit_kube},
};

const CLUSTER_NAME: &str = "cluster_name";

/// The subcommand's name, if it works on the daemon's cluster and is not the daemon itself.
pub fn heir(program: &Command, typed: &OsStr) -> Option<String> {
    let subcommand = program.find_subcommand(typed).filter(|subcommand| subcommand.get_name() != "run")?;
    let names_the_cluster = |flag: &Arg| flag.get_id() == CLUSTER_NAME && flag.is_required_set();
    subcommand.get_arguments().any(names_the_cluster).then(|| subcommand.get_name().into())
}

/// For the first reading of the command line, when the daemon has not been asked yet.
pub fn with_optional_cluster(subcommand: Command) -> Command {
    subcommand.mut_args(|flag| match flag.get_id().as_str() {
        CLUSTER_NAME => flag.required(false).help("The cluster's name [default: the daemon's]"),
        "region" => flag.help("The AWS region [default: the daemon's, or else that of the environment or the profile]"),
        _ => flag,
    })
}

/// The words to add to the command line. It fails only if the cluster's name stays unknown: with that, the command
/// itself tells of whatever is wrong with Kubernetes.
pub fn inherited_words(subcommand: &Command, given: &ArgMatches) -> Result<Vec<OsString>, String> {
    let cluster = given.get_one::<String>(CLUSTER_NAME).map(String::as_str);
    let published = block_on(async {
        let kube = visit_kube(cluster.unwrap_or_default(), Access::Read).await?;
        Ok(read_bulletin(&kube).await?.map(|bulletin| bulletin.flags))
    });
    match (published, cluster) {
        (Ok(Some(flags)), _) if cluster.is_none_or(|cluster| flags.cluster() == Some(cluster)) => {
            Ok(flags.lacking_in(subcommand, given))
        }
        (_, Some(_)) => Ok(Vec::new()),
        (Ok(_), None) => {
            Err("--cluster-name is needed, as no daemon has published its flags where you may read them".into())
        }
        (Err(error), None) => {
            Err(format!("--cluster-name is not given, and the daemon cannot be asked for it: {error}"))
        }
    }
}
