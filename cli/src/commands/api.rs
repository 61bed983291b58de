//! `ghpace api`, whose flags are those of `gh api`.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches};
use http::Method;

use crate::api::{self, FieldFlag, OutputOptions, RequestOptions};
use crate::settings::Options;
use crate::ui::Exit;

const EXAMPLES: &str = "\
Examples:
  Every open issue's title (add --sandbox to try it with no token and no network)
    ghpace api repos/acme/web/issues --paginate --jq '.[].title'

  Comment on an issue of the repository that you are in
    ghpace api 'repos/{owner}/{repo}/issues/7/comments' -F body=@note.md

  Search, with the fields in the query string
    ghpace api -X GET search/issues -f q='repo:acme/web is:open crash'

  GraphQL, where fields other than `query` are variables
    ghpace api graphql -f login=acme -f query='query($login: String!) { user(login: $login) { id } }'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A REST path, a URL of the API, or `graphql`. {owner}, {repo} and {branch} are filled in
    /// from GH_REPO or the git checkout
    endpoint: String,

    /// The HTTP method [default: GET, or POST with fields or --input]
    #[arg(short = 'X', long, value_parser = method)]
    method: Option<Method>,

    #[command(flatten)]
    fields: FieldFlags,

    /// Send a file as the body (`-` for stdin); fields then go in the query string
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,

    /// Add a request header
    #[arg(short = 'H', long = "header", value_name = "NAME:VALUE")]
    headers: Vec<String>,

    /// Opt into API previews, named without `-preview`
    #[arg(short, long = "preview", value_name = "NAMES", value_delimiter = ',')]
    previews: Vec<String>,

    /// Fetch every page. Pages that are arrays are merged into one
    #[arg(long)]
    paginate: bool,

    /// With --paginate, make one array that holds the pages
    #[arg(long, requires = "paginate", conflicts_with = "include")]
    slurp: bool,

    /// With --paginate, split a search of over 1,000 results by date until it is whole
    #[arg(long, requires = "paginate")]
    split_search: bool,

    #[command(flatten)]
    looking: super::looking::Args,

    /// Print what a jq expression selects from each page
    #[arg(
        short = 'q',
        long,
        value_name = "EXPRESSION",
        group = "form",
        allow_hyphen_values = true
    )]
    jq: Option<String>,

    /// Print each page through a Go template
    #[arg(short, long, group = "form", allow_hyphen_values = true)]
    template: Option<String>,

    /// Do not print the body
    #[arg(long, group = "form")]
    silent: bool,

    /// Print the status line and the headers before the body
    #[arg(short, long)]
    include: bool,

    /// Show requests and response headers on stderr, with secrets masked
    #[arg(long)]
    verbose: bool,

    /// Let escape sequences in the answer reach the terminal
    #[arg(long)]
    allow_escape_sequences: bool,
}

pub async fn run(args: Args, options: &Options) -> anyhow::Result<Exit> {
    let request = RequestOptions {
        endpoint: args.endpoint,
        method: args.method,
        fields: args.fields.0,
        input: args.input,
        headers: args.headers,
        previews: args.previews,
        paginate: args.paginate,
        split_search: args.split_search,
        skip_unchanged: args.looking.skip_unchanged,
        settles: !args.looking.no_settle,
        resend_missing: args.looking.resend_missing,
        verbose: args.verbose,
    };
    let output = OutputOptions {
        slurp: args.slurp,
        jq: args.jq,
        template: args.template,
        silent: args.silent,
        include: args.include,
        allow_escape_sequences: args.allow_escape_sequences,
    };
    api::run(&request, &output, options).await
}

fn method(name: &str) -> Result<Method, http::method::InvalidMethod> {
    name.to_ascii_uppercase().parse()
}

/// `-f` and `-F` together, in the order typed, which decides what goes where in an array.
struct FieldFlags(Vec<FieldFlag>);

const RAW: &str = "raw-field";
const TYPED: &str = "field";

impl clap::Args for FieldFlags {
    fn augment_args(command: Command) -> Command {
        let flag = |name: &'static str, short: char| {
            let flag = Arg::new(name).long(name).short(short);
            flag.value_name("KEY=VALUE").action(ArgAction::Append)
        };
        command
            .arg(flag(RAW, 'f').help("Add a string field. `a[b]=x` nests, and `a[]=x` appends"))
            .arg(flag(TYPED, 'F').help(
                "Add a typed field: an integer, true, false, null, @FILE, @- for stdin, \
                 or text with placeholders",
            ))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for FieldFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name: &str, flag: fn(String) -> FieldFlag| {
            let places = matches.indices_of(name).into_iter().flatten();
            let texts = matches.get_many::<String>(name).into_iter().flatten();
            places.zip(texts.cloned().map(flag))
        };
        let mut flags: Vec<_> = given(RAW, FieldFlag::Raw)
            .chain(given(TYPED, FieldFlag::Typed))
            .collect();
        flags.sort_by_key(|(place, _)| *place);
        Ok(Self(flags.into_iter().map(|(_, flag)| flag).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
