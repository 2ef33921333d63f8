//! The MPI ABIs, and finding the loaded MPI.
