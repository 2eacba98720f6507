// The flags of each command.
#include "common/flags.h"

#include <mutex>

#include "common/status.h"
#include "common/text.h"
#include "forms/arguments.h"

namespace headcount::forms {
namespace {

constexpr char kFooter[] =
    R"(The environment can give HEADCOUNT_SERVER, HEADCOUNT_TOKEN, HEADCOUNT_TLS_CA,
HEADCOUNT_TLS_CERT, HEADCOUNT_TLS_KEY and HEADCOUNT_TLS_NAME.

Examples:
  headcount create visits --by country --window 1h
  headcount ingest visits visits.csv --key user --time seen_at
  headcount count visits --by country --last 24h --top 10)";

// A flag that may be repeated, and that never takes the names after it for more values.
template <typename T>
CLI::Option* AddList(CLI::App& app, const char* name, std::vector<T>& to, const char* help) {
  return app.add_option(name, to, help)->allow_extra_args(false);
}

// For any text: a list would read one in brackets as several values.
void AddTexts(CLI::App& app, const char* name, std::vector<std::string>& to, const char* help) {
  const auto add = [&to](const std::string& text) { to.push_back(text); };
  app.add_option_function<std::string>(name, add, help)->trigger_on_parse();
}

void AddSelection(CLI::App& app, SelectionArguments& to) {
  AddList(app, "--where", to.where,
          "DIM=V or DIM!=V. One DIM twice: either. DIM= is the null label");
  AddTexts(app, "--match", to.match, "DIM=REGEX or DIM!=REGEX, for the whole label");
  AddTexts(app, "--between", to.between, "DIM=LOW..HIGH, ends included. One may be left out");
  app.add_option("--from", to.from, "The first time: RFC 3339, or a date and time in --tz");
  app.add_option("--to", to.to, "The first time that is left out");
  app.add_option("--last", to.last, "Whole windows up to now, such as 24h or 7d");
}

void AddSide(CLI::App& app, const char* name, SelectionArguments& to, const char* help) {
  const auto parse = [&to](const std::string& text) {
    CLI::App side;
    AddSelection(side, to);
    MakeFlagsStrict(side);
    RefuseEmptyAssignments(CLI::detail::split_up(text));
    side.parse(text);
  };
  app.add_option_function<std::string>(name, parse, help)->option_text("'SELECTION'");
}

class Commands {
 public:
  Commands(CLI::App& app, Arguments& to) : app_(app), to_(to) {}

  void AddAll() {
    AddSchemaCommands();
    AddIngest();
    AddQueries();
    AddChanges();
    Add("list", "List the counters", "list", 0);
    Add("describe", "Show a counter's schema, and where its bytes go", "describe visits", 1);
    Add("compact", "Compact and roll up a counter's segments now, and wait", "compact visits", 1);
    AddTexts(Add("producers", "List the ids whose rows a counter remembers", "producers visits", 1),
             "--close", to_.closed, "Forget this id, so that it would count its rows again");
    Add("status", "Show the server's back end, memory and disk", "status", 0);
    Add("backup", "Copy a live server's store", "backup backups/monday", 0)
        .add_option("DIR", to_.path, "A new directory on this machine")
        ->required();
    AddEvents(Add("generate", "Print seeded events as CSV",
                  "generate --events 1000000 --keys uniform:50000 --groups zipf:100", 0))
        .add_flag("--truth", to_.truth, "Print their true counts and entropy instead");
    AddEvents(Add("bench", "Time ingest into a temporary counter, and check its answers",
                  "bench --events 100000000 --groups zipf", 0))
        .add_option("--connections", to_.connections, "Default: half the cores, up to 8");
  }

 private:
  CLI::App& Add(const char* name, const char* help, const std::string& example, int counters) {
    CLI::App& command = *app_.add_subcommand(name, help);
    command.footer("Example:\n  headcount " + example);
    if (counters == 1) {
      command
          .add_option_function<std::string>(
              "NAME", [&to = to_](const std::string& given) { to.counters = {given}; }, "A counter")
          ->required();
    } else if (counters > 1) {
      command.add_option("NAME", to_.counters, "Counters")->required()->expected(1, counters);
    }
    return command;
  }

  void AddSettings(CLI::App& command) {
    command.add_option("--retain", to_.retain, "Remove windows this old, such as 30d; or forever");
    AddTexts(command, "--rollup", to_.rollups,
             "Widen old windows for good, as in '1d after 7d'; or none, to stop");
    command.add_option("--rollup-tz", to_.rollup_zone, "The zone of its days. Default: UTC");
    command.add_option("--memory-limit", to_.memory_limit, "Its own, such as 1GiB; 0 for none")
        ->transform(CLI::AsSizeValue(true))
        ->option_text("SIZE");
    command
        .add_option(
            "--disk-limit", to_.disk_limit,
            "Refuse events once its segments take this; 0 for none. Default: --memory-limit")
        ->transform(CLI::AsSizeValue(true))
        ->option_text("SIZE");
  }

  void AddSchemaCommands() {
    CLI::App& create = Add("create", "Create a counter",
                           "create visits --by country,campaign:int --window 1h --retain 90d", 1);
    AddList(create, "--by", to_.by, "Dimensions, as NAME or NAME:int")->delimiter(',');
    create.add_option("--key-type", to_.key_type)
        ->check(CLI::IsMember({"string", "int", "uuid", "ip"}))
        ->capture_default_str();
    create.add_option("--window", to_.window, "Keep times to this length, such as 1h");
    create.add_option("--value-decimals", to_.value_decimals, "Sum values with these decimals");
    create.add_option("--precision", to_.precision, "4 to 18. Default: 14, for an error of 0.6%");
    AddSettings(create);
    CLI::App& alter = Add("alter", "Change retention, roll-ups or limits, or add a dimension",
                          "alter visits --rollup '1d after 7d' --add-dimension plan", 1);
    AddList(alter, "--add-dimension", to_.added_dimensions,
            "NAME or NAME:int. Earlier events have the null label")
        ->delimiter(',');
    AddSettings(alter);
    CLI::App& drop = Add("drop", "Remove a counter and all its data", "drop visits", 1);
    for (CLI::App* command : {&alter, &drop}) {
      command->add_flag("--yes", to_.yes, "On a terminal, remove data without asking");
    }
  }

  void AddIngest() {
    CLI::App& ingest = Add("ingest", "Count the rows of files, a folder, a bucket or a Kafka topic",
                           "ingest visits day.csv.gz --key user --time seen_at --value amount", 1);
    input::Options& to = to_.input;
    ingest
        .add_option("FILE", to_.files,
                    "Or a folder, s3://BUCKET/PATH or kafka://BROKERS/TOPIC. - is standard input")
        ->required();
    AddList(ingest, "--key", to.key_columns, "The key's column, or several")->delimiter(',');
    ingest.add_option("--key-else", to.key_else, "The key's column in rows that lack the first");
    AddTexts(ingest, "--label", to.labels, "DIM=FIELD, if the column has another name");
    AddTexts(ingest, "--set", to.constants, "DIM=TEXT, the label of every row");
    AddTexts(ingest, "--only", to.only,
             "FIELD=TEXT, which a row must have. One FIELD twice: either");
    ingest.add_option("--time", to.time_column,
                      "The time's column, or DATE,TIME. Default: the server's time");
    ingest.add_option("--value", to.value_column, "The value's column");
    ingest.add_flag("--round", to.round, "Round values to the counter's decimals");
    ingest.add_flag("--decimal-comma", to.decimal_comma, "Values are written like 1234,5");
    ingest.add_option("--id", to_.id, "Names the run, so that a repeat counts no row twice");
    ingest.add_option("--format", to.format,
                      "csv, tsv, jsonl, lines, parquet or arrow. Default: from the file");
    ingest.add_option("--delimiter", to.delimiter, "One character, or tab");
    ingest.add_option("--quote", to.quote, "'\"', or none if quotes are ordinary text");
    ingest.add_option("--escape", to.escape, "'\\', if a quote within quotes is written \\\"");
    AddList(ingest, "--columns", to.columns, "Their names, if there is no header")->delimiter(',');
    ingest.add_option("--comment", to.comment,
                      "What comments start with. #fields names the columns");
    AddTexts(ingest, "--null", to.nulls, "Text that stands for a missing field, as \\N does");
    ingest.add_option("--tz", to.time_zone, "The zone of times with no offset. Default: UTC");
    ingest.add_option("--time-unit", to.time_unit, "For epoch numbers: s, ms, us or ns");
    ingest.add_option("--time-format", to.time_format, "As for strptime, such as '%d/%m/%Y %H:%M'");
    ingest.add_flag("--skip-bad-rows", to.skip_bad_rows, "Report bad rows and go on");
    ingest.add_option("--skip-rows", to.skip_rows, "Pass over this many data rows first");

    KafkaArguments& kafka = to_.kafka;
    ingest.option_defaults()->group("Kafka");
    ingest.add_option("--group", kafka.group, "The consumer group, whose copies share the topic");
    ingest.add_option("--kafka-config", kafka.config_file, "A file of librdkafka's NAME=VALUE");
    ingest.add_flag("--until-end", kafka.until_end, "Count all that the topic has now, and exit");
    ingest.add_option("--bad-rows", kafka.bad_rows_file, "Append bad messages to this file");
    ingest.add_flag("--accept-gap", kafka.accepts_gap, "Go on although Kafka has dropped offsets");
    ingest.add_flag("--new-topic", kafka.is_new_topic, "Count a re-created topic from its start");
    ingest.add_option("--metrics-listen", kafka.metrics_address, "Serve /metrics at HOST:PORT");
  }

  CLI::App& Zoned(CLI::App& command) {
    command.add_option("--tz", to_.zone, "An IANA zone for dates and steps. Default: UTC");
    return command;
  }
  CLI::App& Selecting(CLI::App& command) {
    AddSelection(command, to_.selection);
    return Zoned(command);
  }
  CLI::App& Snapping(CLI::App& command) {
    command.add_option("--snap", to_.selection.snap, "Widen --from and --to to whole windows")
        ->check(CLI::IsMember({"outward"}));
    return command;
  }
  CLI::App& Grouping(CLI::App& command) {
    AddList(command, "--by", to_.by, "Dimensions to group by")->delimiter(',');
    return Snapping(command);
  }

  void AddQueries() {
    CLI::App& count = Grouping(Selecting(
        Add("count", "Count distinct keys; of several counters, their union",
            "count visits --every 1d --rolling 7d --tz Europe/Oslo --last 30d", kMostUnited)));
    count.add_option("--every", to_.every, "A step: 15m, 6h, 1d, 1w, 1mo or 1y");
    count.add_option("--rolling", to_.rolling, "Each step covers this much, such as 7d");
    count.add_flag("--cumulative", to_.cumulative, "Each step covers all before it too");
    count.add_option("--top", to_.top, "The greatest groups of each step")
        ->check(CLI::Range(1U, UINT32_MAX));
    count.add_option("--measure", to_.measure, "What --top ranks by")
        ->check(CLI::IsMember({"distinct", "events", "sum"}))
        ->needs("--top");
    count.add_option("--at-least", to_.at_least, "Only rows with this many distinct keys");
    count.add_option("--limit", to_.limit, "Stop after this many rows")
        ->check(CLI::Range(uint64_t{1}, UINT64_MAX));
    count.add_flag("--watch", to_.watch, "Ask again every two seconds");

    CLI::App& overlap = Grouping(Selecting(
        Add("overlap", "What two selections share; with two counters, a is of the first",
            "overlap visits --a '--where country=NO' --b '--where country=SE'", kMostSides)));
    AddSide(overlap, "--a", to_.a, "Such as '--where plan=free --from 2024-03-01 --to 2024-03-02'");
    AddSide(overlap, "--b", to_.b, "The same for the other side");
    overlap.add_option("--every", to_.every, "Steps through b, for a retention curve");
    overlap.add_flag("--step-both", to_.steps_both, "Steps through a too, for conversion")
        ->needs("--every");

    CLI::App& cohorts = Grouping(Selecting(
        Add("cohorts", "How many of each step's keys come back; with two counters, in the second",
            "cohorts signups visits --every 1w --from 2024-01-01", kMostSides)));
    AddSide(cohorts, "--a", to_.a, "Selects the cohorts' own events, as in '--where event=signup'");
    AddSide(cohorts, "--b", to_.b, "Selects the events that count as coming back");
    cohorts.add_option("--every", to_.every, "A step, such as 1d, 1w or 1mo")->required();
    cohorts.add_option("--periods", to_.periods, "Follow a cohort for this many steps at most");

    AddList(Grouping(Selecting(Add("distribution", "How distinct counts are spread over groups",
                                   "distribution flows --by source --last 5m", kMostUnited))),
            "--quantiles", to_.quantiles, "Default: 0,0.5,0.9,0.99,1")
        ->delimiter(',');

    CLI::App& exported =
        Selecting(Add("export", "Write a selection as a DataSketches HLL sketch",
                      "export visits --last 24h --to-file visits.hll", kMostUnited));
    Snapping(exported).add_option("--to-file", to_.path, "Where the one sketch goes");
    AddList(exported, "--by", to_.by, "Print a row for each group instead, its sketch in base64")
        ->delimiter(',')
        ->excludes("--to-file");
    exported.add_option("--every", to_.every, "The same for each step, such as 1d")
        ->excludes("--to-file");
  }

  void AddChanges() {
    CLI::App& merge =
        Selecting(Add("merge", "Add cells to another counter, which may be coarser",
                      "merge visits --into daily --from 2024-03-01 --replace", kMostUnited));
    merge.add_option("--into", to_.into, "Created like the first source if need be")->required();
    merge.add_flag("--replace", to_.replace, "Remove the target's cells in the selection first");
    merge
        .add_flag("--allow-shrink", to_.allow_shrink, "Even if a window is left with fewer events")
        ->needs("--replace");
    const auto allow_null_label = [&](CLI::App& command) {
      command.add_flag("--null-label", to_.means_null_label,
                       "DIM= is meant as the null label, and is no unset variable");
    };
    allow_null_label(merge);

    CLI::App& imported = Zoned(Add("import", "Add a DataSketches HLL sketch to a cell",
                                   "import visits old.hll --label country=NO --at 2024-03-10", 1));
    imported.add_option("FILE", to_.path)->required();
    AddList(imported, "--label", to_.labels, "DIM=V. A dimension left out gets the null label");
    imported.add_option("--at", to_.at, "A time within the window. Default: now");

    allow_null_label(
        Selecting(Add("delete", "Remove the selected cells", "delete visits --to 2024-01-01", 1)));
  }

  CLI::App& AddEvents(CLI::App& command) {
    command.add_option("--events", to_.events, "How many")->check(CLI::Range(1, 1 << 30));
    command
        .add_option("--keys", to_.keys, "sequential, uniform[:N], zipf[:N], runs:N, entropy:BITS")
        ->capture_default_str();
    command.add_option("--groups", to_.groups, "The same for a column of labels. Default: none");
    command.add_option("--seed", to_.seed);
    return command;
  }

  CLI::App& app_;
  Arguments& to_;
};

// It takes far longer to build than to use.
class ParameterParser {
 public:
  ParameterParser() {
    Commands(app_, to_).AddAll();
    MakeFlagsStrict(app_);
    for (CLI::App* command : app_.get_subcommands(nullptr)) {
      command->set_help_flag();
      for (CLI::Option* option : command->get_options()) {
        if (option->get_positional() || option->get_group() == "Kafka" ||
            std::ranges::contains(kOnlyOfCommand, option->get_name())) {
          command->remove_option(option);
        }
      }
      command->add_option("--output", to_.output)->check(CLI::IsMember({"json", "csv"}));
    }
  }

  absl::StatusOr<Arguments> Parse(const std::string& name,
                                  std::span<const std::pair<std::string, std::string>> parameters) {
    CLI::App& command = *app_.get_subcommand(name);
    to_ = {.command = name, .is_http = true, .output = ""};
    std::vector<std::string> words;
    for (const auto& [flag, value] : parameters) {
      const CLI::Option* option = command.get_option_no_throw("--" + flag);
      if (option == nullptr) return Invalid("there is no parameter {} here", Quoted(flag));
      if (value.empty() && option->get_items_expected_max() > 0) {
        return Invalid("{}: the value is empty", flag);
      }
      words.push_back("--" + flag + (value.empty() ? "" : "=" + value));
    }
    std::ranges::reverse(words);  // As CLI11 takes them.
    try {
      command.clear();
      command.parse(words);
    } catch (const CLI::Error& error) {
      return Invalid("{}", Printable(error.what()));
    }
    return to_;
  }

 private:
  static constexpr std::string_view kOnlyOfCommand[] = {"--id", "--skip-rows", "--to-file",
                                                        "--watch"};
  Arguments to_;
  CLI::App app_;
};

}  // namespace

absl::StatusOr<Arguments> ParseParameters(
    const std::string& command, std::span<const std::pair<std::string, std::string>> parameters) {
  static std::mutex mutex;
  static ParameterParser parser;
  const std::lock_guard lock(mutex);
  return parser.Parse(command, parameters);
}

std::optional<int> ParseArguments(int argc, char** argv, Arguments& to) {
  to.words.assign(argv, argv + argc);
  CLI::App app("Distinct counts on a live stream.", "headcount");
  app.set_version_flag("--version", "headcount " HEADCOUNT_VERSION);
  app.require_subcommand(0, 1)->fallthrough()->footer(kFooter);
  app.add_option("--server", to.server, "HOST:PORT, or a cluster's A,B,C. Default: 127.0.0.1:7411");
  app.add_option("--output", to.output)
      ->check(CLI::IsMember({"table", "json", "csv"}))
      ->capture_default_str();
  app.add_option("--token-file", to.token_file, "A file that holds the bearer token");
  app.add_flag("--tls", to.tls, "Use TLS, trusting the system's authorities");
  app.add_option("--tls-ca", to.tls_files.authority, "Use TLS, trusting this authority");
  app.add_option("--tls-cert", to.tls_files.certificate, "A client certificate");
  app.add_option("--tls-key", to.tls_files.key, "Its key");
  app.add_option("--tls-name", to.tls_files.server_name, "The name in the server's certificate");
  app.add_flag("--insecure", to.insecure, "Send the token beyond loopback without TLS");
  app.add_option("--retry", to.retry_seconds,
                 "Seconds to wait for a server that is away. Default: 60 once a change or an "
                 "ingest has begun, else 0")
      ->check(CLI::Range(0.0, 1e6));
  Commands(app, to).AddAll();
  MakeFlagsStrict(app);
  try {
    RefuseEmptyAssignments(std::span(argv, argc));
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return 2;
  }
  to.command = app.get_subcommands().front()->get_name();
  return std::nullopt;
}

}  // namespace headcount::forms
