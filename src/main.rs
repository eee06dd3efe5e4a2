fn main() -> std::process::ExitCode {
    minion_manager::cli::main()
}
