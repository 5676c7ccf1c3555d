"""The policy that is scored and saved, where a user's learner is not simply greedy in its Q."""
