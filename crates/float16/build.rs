//! Compiles the kernels for every generation from Ampere on that the toolkit knows.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo:rerun-if-changed=kernels");
    let fatbin = PathBuf::from(env::var_os("OUT_DIR").unwrap()).join("kernels.fatbin");
    if env::var_os("CARGO_FEATURE_NVCC").is_none() {
        return std::fs::write(fatbin, []).unwrap();
    }
    let listed = Command::new("nvcc").arg("--list-gpu-code").output();
    let listed = String::from_utf8(listed.expect("nvcc is not on the PATH").stdout).unwrap();
    // Code for X.0 runs on every X.y. The driver compiles the PTX for cards that are still to come.
    let is_wanted = |code: &&str| {
        let number = code.trim_start_matches("sm_").parse::<u32>();
        number.is_ok_and(|number| number >= 80 && number.is_multiple_of(10))
    };
    let codes = listed.lines().filter(is_wanted).chain(["compute_80"]);
    let status = Command::new("nvcc")
        .args(["--fatbin", "--std=c++17", "kernels/all.cu", "-o"])
        .arg(fatbin)
        .args(env::var("CXX").map(|compiler| format!("--compiler-bindir={compiler}")))
        .args(codes.map(|code| format!("-gencode=arch=compute_80,code={code}")))
        // Those flags are for CTranslate2, and name some of the same generations.
        .env_remove("NVCC_APPEND_FLAGS")
        .status();
    assert!(status.unwrap().success(), "nvcc failed");
}
